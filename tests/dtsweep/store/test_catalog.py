"""The cache of generated examples."""

import hashlib

from dtcore.data import generate


def test_generated_examples_never_drift():
    """Run ids assume these examples. If this fails, raise GENERATOR_VERSION."""
    both = generate("prefix_sums", 32, 10).rows.tobytes() + generate("mazes", 9, 10).rows.tobytes()
    assert hashlib.sha256(both).hexdigest()[:16] == "4d0c41f1956070ee"


def test_a_truncated_file_of_generated_examples_is_made_again(project):
    project.run("tiny.yaml")
    (file,) = project.root.glob("data/**/*train*.npy")
    whole = file.read_bytes()
    file.write_bytes(whole[:-5])
    assert project.run("tiny.yaml", "--set", "seeds=2").status == 0
    assert file.read_bytes() == whole
