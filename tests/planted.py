"""Traces in which one customer's address is planted, and a search for it in every byte of a folder."""

import zlib

import duckdb

from shop import Episode, Shop, opening
from trodden.readers.tools import catalogue_of

ADDRESS, SUBJECT = "17 Quillfeather Lane", "zenobia-4471"
CATALOGUE = catalogue_of(Shop().tools())


def hers(count=30, subject=SUBJECT):
    """Without a subject these pass for many people's, so that a procedure takes in her address."""
    shop, records = Shop(), []
    for order in list(shop.orders)[:count]:
        episode = Episode(shop, opening(f"Post the receipt of {order} to my home at {ADDRESS}"))
        episode.call("send_receipt", order_id=order, subject=ADDRESS)
        records.append(episode.record(order, id=f"hers-{order}", subject=subject))
    return records


def others(count=40):
    shop, records = Shop(), []
    for customer in list(shop.customers.values())[:count]:
        episode = Episode(shop, opening(f"Send {customer['email']} a receipt for every order"))
        for order in episode.call("find_customer", email=customer["email"])["orders"]:
            episode.call("send_receipt", order_id=order, subject="Your receipt")
        records.append(episode.record(customer["id"], id=customer["id"], subject=customer["id"]))
    return records


def is_planted(data):
    return any(text in data.lower() for text in (b"quillfeather", SUBJECT.encode()))


def places(folder):
    """The files and tables that hold her address or name: raw, decoded, or deflated in a dead block."""
    found = set()
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        data = file.read_bytes()
        if is_planted(data) or any(map(is_planted, _inflated(data))):
            found.add(file.name)
        if file.suffix == ".duckdb" and not file.name.startswith("."):
            with duckdb.connect(str(file), read_only=True) as history:
                for (table,) in history.execute("SHOW TABLES").fetchall():
                    if is_planted(repr(history.execute(f"FROM {table}").fetchall()).encode()):
                        found.add(table)
    return found


def _inflated(data):
    start = -1
    while (start := data.find(b"\x78\x01", start + 1)) >= 0:
        try:
            yield zlib.decompressobj().decompress(data[start : start + 8192])
        except zlib.error:
            continue
