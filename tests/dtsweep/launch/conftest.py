import pytest

from tests.dtsweep.launch.processes import Family, dtsweep


@pytest.fixture
def start(project, tmp_path_factory):
    """Starts `dtsweep run` in the project's folder. What a failed test leaves is ended."""
    home, families = tmp_path_factory.mktemp("home"), []
    fonts = tmp_path_factory.getbasetemp() / "matplotlib"

    def run(*arguments, env=None, prefix=()):
        environment = {"HOME": str(home), "MPLCONFIGDIR": str(fonts)} | (env or {})
        families.append(Family([*prefix, *dtsweep("run", *arguments)], project.root, environment))
        return families[-1]

    yield run
    for family in families:
        family.kill()
