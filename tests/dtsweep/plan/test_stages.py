"""`init_from: {spec: ...}` runs the first stage too."""

SECOND = "base: {init_from: {spec: first.yaml}, epochs: 1}\nseeds: [4]"


def test_one_command_runs_both_stages_and_a_new_seed_gets_a_new_parent(project):
    project.tiny("base: {epochs: 2}", "first")
    spec = project.tiny(SECOND)
    assert "`dtsweep run` makes those first" in project.cli("plan", spec).err
    assert (project.run(spec).status, project.epochs_trained) == (0, 2 + 1)
    assert (project.run(spec).status, project.epochs_trained) == (0, 0)
    assert (project.run(spec, "--set=seeds=[9]").status, project.epochs_trained) == (0, 2 + 1)
    parents = project.table("runs", "first").set_index("seed").run_id
    assert parents.index.tolist() == [4, 9]
    assert (
        project.store.run(project.table("runs").run_id[0]).record().settings.init_from == parents[9]
    )


def test_a_mistake_in_the_second_stage_is_found_before_the_first_trains(project):
    project.tiny("", "first")
    ran = project.run(project.tiny(SECOND), "--set=group_norm=true", "--set=width=5")
    assert (ran.status, "multiple of 4" in ran.err, project.epochs_trained) == (2, True, 0)


def test_a_parent_that_diverges_or_starts_from_itself_ends_the_command(project):
    project.tiny("base: {lr: 1e9, clip: null, optimizer: sgd}", "first")
    ran = project.run(project.tiny(SECOND))
    assert (ran.status, "which diverged" in ran.err) == (2, True), ran.err
    project.tiny("base: {init_from: {spec: spec.yaml}}", "first")
    assert "starts from itself" in project.run("spec.yaml").err
