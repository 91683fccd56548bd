"""A scripted depot whose parcels are listed, paged and read one by one."""

import copy
from random import Random

from shop import Episode, tool

PAGE = 3
OWNERS = [f"owner{number}@example.org" for number in range(260)]


def asking(request):
    return [{"role": "system", "content": "You run a depot."}, {"role": "user", "content": request}]


class Depot:
    def __init__(self):
        random = Random(3)
        self.parcels, self.log = {}, []
        for owner in OWNERS:
            for _ in range(random.choice([0, 1, 2, 2, 3, 3, 4, 5, 7])):
                code = f"P-{random.randrange(10**6, 10**7)}"
                state = random.choice(["waiting", "gone"])
                self.parcels[code] = {
                    "id": code,
                    "owner": owner,
                    "state": state,
                    "kilos": random.randint(1, 40),
                }

    def tools(self):
        paged = [tool(f"list_by_{by}", True, owner="string") for by in ("cursor", "page", "offset")]
        for each, (name, kind) in zip(
            paged, [("cursor", "string"), ("page", "integer"), ("offset", "integer")], strict=True
        ):
            each["inputSchema"]["properties"][name] = {"type": kind}
        return [
            *paged,
            tool("search", True, owner="string"),
            tool("list_ids", True, owner="string"),
            tool("get_parcel", True, parcel="string"),
            tool("hold", False, parcel="string"),
            tool("recall", False, parcel="string"),
        ]

    def snapshot(self):
        return {"log": self.log}

    def call(self, name, arguments):
        return copy.deepcopy(getattr(self, name)(**arguments))

    def of(self, owner):
        return [parcel for parcel in self.parcels.values() if parcel["owner"] == owner]

    def search(self, owner):
        return self.of(owner) or "No parcels found."

    def list_ids(self, owner):
        return [parcel["id"] for parcel in self.of(owner)]

    def get_parcel(self, parcel):
        return self.parcels[parcel]

    def list_by_offset(self, owner, offset=0):
        return {"parcels": self.of(owner)[offset : offset + PAGE]}

    def list_by_page(self, owner, page=1):
        return self.list_by_offset(owner, (page - 1) * PAGE) | {"more": len(self.of(owner)) > page * PAGE}

    def list_by_cursor(self, owner, cursor="c0"):
        end = int(cursor[1:]) + PAGE
        return self.list_by_offset(owner, end - PAGE) | {
            "next": f"c{end}" if len(self.of(owner)) > end else None
        }

    def hold(self, parcel):
        self.log.append(["hold", parcel])
        return "Parcel held."

    def recall(self, parcel):
        self.log.append(["recall", parcel])
        return "Parcel recalled."


def recorded(requests, act):
    """`act(call, **values)` plays the agent, and may return its last words."""
    depot, records = Depot(), []
    for number, (wording, values) in enumerate(requests):
        episode = Episode(depot, asking(wording.format(**values)))
        answer = act(episode.call, **values)
        records.append(episode.record(f"task-{number}"))
        records[-1]["messages"][-1]["content"] = answer or "That is all."
    return records
