"""Compare, edit and merge trees, one folder at a time.

Only the folders concerned are read, so the cost does not grow with the size of the repository.

A test compares the differences and the merges with git's own.
"""

from collections.abc import Iterator, Mapping

from agentkit.git.objects import FOLDER, Listing, Objects

Item = tuple[bytes, bytes]
"""An entry of a tree: its mode and its binary object id."""
Difference = tuple[bytes, Item | None, Item | None]
"""A file's path, its old item and its new item. None means that the file does not exist."""


class NeedsFullMerge(Exception):
    """Both sides of a merge changed the same path, so git has to do the merge."""


def file_at(objects: Objects, tree: str, path: bytes) -> Item | None:
    """Return the item of the file at `path`, or None if there is no file."""
    folder, _, name = path.rpartition(b"/")
    return folder_at(objects, tree, folder).get(name)


def folder_at(objects: Objects, tree: str, path: bytes) -> Listing:
    """Return the listing of the folder at `path`. It is empty if there is no folder."""
    listing = objects.listing(tree)
    for folder in path.split(b"/") if path else ():
        listing = objects.listing(_hex_id(listing.get(folder + b"/")))
    return listing


def differences(
    objects: Objects, old: str | None, new: str | None, prefix: bytes = b""
) -> Iterator[Difference]:
    """Yield the files that differ between two trees, in git's order. None is an empty tree."""
    before, after = objects.listing(old), objects.listing(new)
    for name in sorted(_changed_names(before, after)):
        old_item, new_item = before.get(name), after.get(name)
        if name.endswith(b"/"):
            yield from differences(objects, _hex_id(old_item), _hex_id(new_item), prefix + name)
        else:
            yield prefix + name, old_item, new_item


def edit(objects: Objects, tree: str | None, files: Mapping[bytes, Item | None]) -> Listing:
    """Return a tree's listing with these files set, or removed where they are None.

    A file replaces a folder of the same name, and the reverse. Changed subfolders are written as
    objects.
    """
    listing = dict(objects.listing(tree))
    by_folder: dict[bytes, dict[bytes, Item | None]] = {}
    for path, item in files.items():
        name, slash, rest = path.partition(b"/")
        if slash:
            by_folder.setdefault(name + slash, {})[rest] = item
        else:
            _put(listing, name, item)
    for name, inner in by_folder.items():
        _put(
            listing,
            name,
            _write_folder(objects, edit(objects, _hex_id(listing.get(name)), inner)),
        )
    return listing


def merge_disjoint(objects: Objects, base: str | None, ours: str, theirs: str) -> Listing:
    """Merge two trees that changed different paths since `base`, or raise `NeedsFullMerge`.

    Such a merge reads no file, so merge drivers and attributes cannot affect it. Nor can renames: a
    rename matters only if both sides changed the old path, or a folder that one side removed.
    """
    old, our_listing, their_listing = map(objects.listing, (base, ours, theirs))
    listing = dict(our_listing)
    for name in _changed_names(old, their_listing):
        old_item, our_item, item = old.get(name), our_listing.get(name), their_listing.get(name)
        if our_item != old_item:
            if not (name.endswith(b"/") and our_item and item):
                raise NeedsFullMerge
            item = _write_folder(
                objects,
                merge_disjoint(objects, _hex_id(old_item), our_item[1].hex(), item[1].hex()),
            )
        collision = _colliding_name(name)
        if our_listing.get(collision) != old.get(collision):
            raise NeedsFullMerge
        _put(listing, name, item)
    return listing


def _changed_names(before: Listing, after: Listing) -> set[bytes]:
    return {name for name, _ in before.items() ^ after.items()}


def _put(listing: dict[bytes, Item], name: bytes, item: Item | None) -> None:
    if item is None:
        listing.pop(name, None)
    else:
        listing.pop(_colliding_name(name), None)
        listing[name] = item


def _colliding_name(name: bytes) -> bytes:
    """Return a file's name as a folder's, or the reverse. A tree cannot hold both."""
    return name[:-1] if name.endswith(b"/") else name + b"/"


def _write_folder(objects: Objects, listing: Listing) -> Item | None:
    """Write a listing as a tree, and return its item. Git does not store an empty folder."""
    return (FOLDER, bytes.fromhex(objects.write_tree(listing))) if listing else None


def _hex_id(item: Item | None) -> str | None:
    return item[1].hex() if item else None
