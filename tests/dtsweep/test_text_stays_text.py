"""What users write is shown, and never obeyed or passed on where they would not want it."""

import base64
import gzip
import re

import pandas as pd
import pytest

from dtsweep.analysis.export import as_csv
from dtsweep.analysis.latex import as_latex, paper_table
from tests.manual import write_own_classes


def everything_in(page):
    """The page, with its packed data and its downloads."""
    packed = [
        base64.b64decode(text)
        for text in re.findall(r"(?:(?<=base64,)|H4sI(?=A))[\w+/]{40,}=*", page)
    ]
    unpacked = (gzip.decompress(each) if each[:2] == b"\x1f\x8b" else each for each in packed)
    return page + b"".join(unpacked).decode(errors="ignore")


def test_a_report_has_no_home_folder_and_no_text_that_set_gave_a_class(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.root.parent))
    write_own_classes(project.root)
    own = "key: str = '', book: str = '', reach: int = 1"
    (file := project.root / "gated.py").write_text(file.read_text().replace("reach: int = 1", own))
    books = f"grid: {{book: [/home/ann/a.txt, {project.root.parent}/b.txt]}}"
    spec = project.tiny(f"base: {{model: gated:Gated}}\n{books}\nseeds: 2")
    arguments = (str(project.root / spec), "--set=key=s3cret", "--set=lr=0.02")
    assert project.run(*arguments, figures=True).status == 0
    text = everything_in(project.report())
    assert [
        word for word in ("s3cret", "/home/ann", str(project.root.parent)) if word in text
    ] == []
    assert all(
        word in text for word in ("book=~/a.txt", "book=~/b.txt", "run spec.yaml", "lr=0.02")
    )
    assert project.table("runs").key.tolist() == ["s3cret"] * 4


def test_a_heading_is_no_formula():
    assert as_csv(pd.DataFrame({"=1+1": [1], "loss": [-2]})) == "'=1+1,loss\n1,-2\n"


@pytest.mark.parametrize(
    ("label", "written"),
    [
        (r"$\alpha^2$", r"$\alpha^2$"),
        (r"$x_\text{a b}$", r"$x_\mbox{a b}$"),
        (r"$\text{\input x}$", r"$\mbox{\textbackslash{}input x}$"),
    ],
)
def test_maths_in_a_table_is_kept(label, written):
    assert written in paper_table({"Arm": ["plain"]}, [], {"plain": label}, 5)


@pytest.mark.parametrize("label", [r"$\text{\input{x}}$", r"$^^5cinput x$", r"$\mathrm{\write18}$"])
def test_no_label_reaches_latex_as_a_command(label):
    assert not re.search(
        r"\\input|\\write|\^\^", paper_table({"Arm": ["plain"]}, [], {"plain": label}, 5)
    )


def test_a_decay_near_one_keeps_its_digits_in_latex():
    assert "0.99995" in as_latex(pd.DataFrame({"beta2": [0.99995]}))


@pytest.mark.parametrize(
    "arguments",
    [("--name", "a\nb"), ("--results", "a\nb"), ("--results", "a\\b"), ("--", "--comment=a\nb")],
)
def test_what_a_batch_script_cannot_hold_is_refused(project, arguments):
    ran = project.cli("slurm", "tiny.yaml", "--print", *arguments)
    assert (ran.status, ran.out) == (2, "")


def test_a_backslash_in_a_slurm_option_is_escaped(project):
    script = project.cli("slurm", "tiny.yaml", "--print", "--", r"--comment=a\b").out
    assert r"#SBATCH '--comment=a\\b'" in script.splitlines()


def test_an_escape_character_never_reaches_the_terminal(project):
    spec = project.tiny('arms: {"red\\e[31m": {}, "bell\\a": {alpha: 0}}')
    for ran in (project.cli("plan", spec), project.run(spec), project.cli("status", "spec")):
        assert (ran.status, "red[31m" in ran.out) == (0, True)
        assert not {"\x1b", "\a"} & set(ran.out + ran.err)
