"""Removing one version of a sweep from the store."""

import shutil

from dtsweep.store.choices import choices_of
from dtsweep.store.ids import digest
from dtsweep.store.redaction import given_texts
from dtsweep.store.store import Store


def remove_version(name: str, store: Store) -> bool:
    """Remove a version and return whether others remain. The newest then has the plain name.

    Its runs may stay, so the store remembers their searches' choices and their secret texts.
    """
    file = store.sweep_file(name)
    folder = store.sweep_folder(name)
    plain = name.partition("~")[0]
    for choice in choices_of(plain, store):
        store.save_choice(choice)
    for setting_and_text in given_texts(plain, store):
        store.withhold(digest(setting_and_text))
    if folder.is_symlink() and name == plain:  # The link's target is not this store's.
        folder.unlink()
        return False
    latest, *earlier = store.version_files(plain)
    if not earlier:
        shutil.rmtree(folder)
        return False
    studies = _studies(plain, store)
    if file == latest:
        earlier[0].replace(latest)
    else:
        file.unlink()
    if len([*store.versions(plain)]) == len(earlier):  # A damaged version may need any study.
        gone = studies - _studies(plain, store)
        stale = [path for study in gone for path in folder.glob(f"samples/{study}-*.json")]
        if gone and name == plain:
            stale += [store.winners_file(plain), store.optuna_file(plain)]
        for path in stale:
            path.unlink(missing_ok=True)
    return True


def _studies(name: str, store: Store) -> set[str]:
    return {study for version in store.versions(name) for study in version.studies}
