"""Forgetting one version of a sweep."""

import shutil

from dtsweep.store.choices import choices_of
from dtsweep.store.ids import digest
from dtsweep.store.redaction import given_texts
from dtsweep.store.store import Store


def remove_version(name: str, store: Store) -> bool:
    """Returns whether other versions remain. Of those, the latest then has the plain name.

    Its runs may live on, so the store keeps what chose them, and which of their texts to withhold.
    """
    file, folder, plain = store.sweep_file(name), store.sweep_folder(name), name.partition("~")[0]
    for choice in choices_of(plain, store):
        store.save_choice(choice)
    for setting_and_text in given_texts(plain, store):
        store.withhold(digest(setting_and_text))
    if folder.is_symlink() and name == plain:  # What it leads to is not this store's.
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
    if len([*store.versions(plain)]) == len(earlier):  # A damaged one may have any study.
        gone = studies - _studies(plain, store)
        files = [file for study in gone for file in folder.glob(f"samples/{study}-*.json")]
        if gone and name == plain:
            files += [store.winners_file(plain), store.optuna_file(plain)]
        for each in files:
            each.unlink(missing_ok=True)
    return True


def _studies(name: str, store: Store) -> set[str]:
    return {study for version in store.versions(name) for study in version.studies}
