"""What every store promises about seeking in, trimming and rewriting its journal."""

import asyncio
import random

import pytest

from agui_hitl.stores import Commit, Record, Rewritten
from tests.stores.test_contract import AWKWARD
from tests.stores.upkeep.sites import (
    append,
    below,
    drop,
    erasing,
    fill,
    index_all,
    line,
    number_of,
    numbers,
    read,
    tags_of,
)

PEOPLE = ("alice", "bob", "carol")


async def trim_all(store, is_old):
    count = 0
    while removed := await store.trim_journal(is_old, tags_of, 1000):
        count += removed
    return count


async def test_an_empty_journal_needs_nothing(store):
    end = await store.journal_end()
    assert await store.journal_seek(below(9)) is None
    assert await store.trim_journal(below(9), tags_of, 10) == 0
    assert await store.rewrite_journal(erasing("bob"), tags_of) == 0
    await store.purge()
    assert await store.journal_end() == end


async def test_seeking_finds_every_boundary_also_after_a_trim(store):
    await fill(store, range(30), PEOPLE, run=2)
    assert await store.journal_seek(below(0)) is None
    for first in (0, 11):
        await trim_all(store, below(first))
        for number in range(32):
            cursor = await store.journal_seek(below(number))
            assert await numbers(store, cursor) == list(range(max(first, number), 30))
    await fill(store, [30])
    assert await numbers(store, cursor) == [30]


async def test_seeking_looks_at_few_entries_of_a_burst(store):
    await fill(store, range(6000), run=2000)
    for number in (1, 1999, 2000, 4321, 5999):
        seen = []
        cursor = await store.journal_seek(
            lambda body, seen=seen, number=number: seen.append(body) or number_of(body) < number
        )
        assert number_of((await store.journal(cursor, 1))[0].body) == number
        assert len(seen) < 80


@pytest.mark.parametrize("indexed", [0, 10, 30])
async def test_trimming_removes_entries_with_their_members_in_the_indexes(site, store, indexed):
    await fill(store, range(indexed), PEOPLE)
    await index_all(store)
    await fill(store, range(indexed, 30), PEOPLE[indexed % 3 :] + PEOPLE[: indexed % 3])
    before, end = await store.journal(None, 100), await store.journal_end()

    assert await store.trim_journal(below(20), tags_of, 100) == 20

    assert await store.journal_end() == end
    for place, entry in enumerate(before, 1):
        left = [each.body for each in before[place:] if number_of(each.body) >= 20]
        assert await read(store, entry.cursor) == left
    await index_all(store)
    assert await numbers(store, key="of-alice") == [21, 24, 27]
    assert await numbers(store, tags=["user:alice"]) == [21, 24, 27]
    assert site.index_sizes() == (10, 20)


async def test_trimming_stops_at_the_limit_and_at_the_first_entry_that_is_not_old(store):
    await append(store, "a", [line(n) for n in (1, 2, 3, 4, 5, 99, 6)])
    assert await store.trim_journal(below(10), tags_of, 0) == 0
    assert await store.trim_journal(below(10), tags_of, 3) == 3
    assert await store.trim_journal(below(10), tags_of, 100) == 2
    assert await read(store) == [line(99), line(6)]


async def test_a_journal_that_becomes_empty_goes_on_where_it_ended(site, store):
    for first in (0, 10, 20):
        before = await store.journal_end()
        await fill(store, range(first, first + 10), PEOPLE, run=3)
        await index_all(store)
        assert await numbers(store, before, tags=["all"]) == list(range(first, first + 10))
        end = await store.journal_end()
        assert await trim_all(store, below(99)) == 10
        await store.purge()
        assert (await store.journal_end(), await read(store)) == (end, [])
        assert site.index_sizes() == (0, 0)


async def test_workers_that_trim_at_once_remove_each_entry_once(site, store, other):
    await fill(store, range(3000), [f"p{n}" for n in range(40)], run=25)
    trims = [trim_all(each, below(2500)) for each in (store, other, store)]
    *counts, _ = await asyncio.gather(*trims, index_all(other))
    await index_all(store)
    assert sum(counts) == 2500
    assert await numbers(store) == list(range(2500, 3000))
    assert site.index_sizes() == (500, 1000)


@pytest.mark.parametrize("keeps_key", [True, False])
@pytest.mark.parametrize("indexed", [True, False])
async def test_rewriting_changes_bodies_and_tags_but_no_position(site, store, indexed, keeps_key):
    await fill(store, range(30), PEOPLE)
    if indexed:
        await index_all(store)
    before, end = await store.journal(None, 100), await store.journal_end()

    assert await store.rewrite_journal(erasing("alice", keeps_key), tags_of) == 10

    assert [(each.cursor, each.body) for each in await store.journal(None, 100)] == [
        (each.cursor, each.body.replace(b"alice", b"nobody")) for each in before
    ]
    assert await store.journal_end() == end
    await index_all(store)
    hers = list(range(0, 30, 3))
    assert await numbers(store, tags=["user:alice"]) == []
    assert await numbers(store, tags=["user:nobody"]) == hers
    assert await numbers(store, tags=["all"]) == list(range(30))
    assert await numbers(store, key="of-alice") == (hers if keeps_key else [])
    assert await numbers(store, key="of-bob") == list(range(1, 30, 3))
    assert await numbers(store, key="") == []
    assert await store.rewrite_journal(erasing("alice"), tags_of) == 0
    assert await trim_all(store, below(99)) == 30
    assert site.index_sizes() == (0, 0)


async def test_a_document_may_lose_only_its_first_entries_between_two_trims(site, store):
    await append(store, "shared", [line(0), line(1, "alice"), line(2), line(3)])
    assert await trim_all(store, below(1)) == 1
    await store.rewrite_journal(erasing("alice"), tags_of)
    assert await trim_all(store, below(3)) == 2
    assert await numbers(store, key="shared") == [3]
    assert site.index_sizes() == (1, 0)


async def test_keys_and_tags_may_be_any_text(site, store):
    def awkward_tags(body):
        return [AWKWARD[number_of(body)] + ("" if b"bob" in body else "!")]

    for number, key in enumerate(AWKWARD):
        await append(store, key, [line(number), line(number)])
    await store.index_journal(awkward_tags, 1000)
    await store.rewrite_journal(
        lambda body: Rewritten(line(number_of(body), "x"), number_of(body) % 2 == 0), awkward_tags
    )
    for number, text in enumerate(AWKWARD):
        assert await numbers(store, key=text) == ([] if number % 2 else [number] * 2)
        assert await numbers(store, tags=[text, f"{text}!"]) == [number] * 2
    assert await store.trim_journal(below(999), awkward_tags, 1000) == 2 * len(AWKWARD)
    assert site.index_sizes() == (0, 0)


async def test_nothing_that_was_erased_is_left_in_the_database(site, store, other):
    await fill(store, range(6), ("early-secret", "bob"))
    await fill(store, range(6, 2400), ("late-secret", "bob"), run=57)
    await index_all(store)
    large, records = b'"%b"' % (b"secret" * 3000), [Record("secret", "1", ["secret"], b'"secret"')]
    await store.commit(Commit("secret", None, "1", large, {0: large}, [large], records, (), 1.0))
    assert b"early-secret" in site.contents()
    assert await read(other)

    for key in ("secret", "of-early-secret", "of-late-secret"):
        await drop(store, key)
    assert await trim_all(store, below(6)) == 6
    await store.purge()
    assert b"early-secret" not in site.contents()
    assert await store.rewrite_journal(erasing("late-secret"), tags_of) == 1197
    await store.purge()

    assert b"secret" not in site.contents()
    assert await numbers(other, tags=["all"]) == list(range(6, 2400))


async def test_a_rewrite_that_fails_loses_nothing_and_can_be_repeated(site, store):
    def failing(body):
        if number_of(body) == 700:
            raise LookupError
        return erasing("alice")(body)

    await fill(store, range(900), PEOPLE, run=50)
    await index_all(store)
    with pytest.raises(LookupError):
        await store.rewrite_journal(failing, tags_of)
    assert await numbers(store) == list(range(900))
    assert len(await read(store, tags=["user:alice", "user:nobody"])) == 300
    await store.rewrite_journal(erasing("alice"), tags_of)
    assert len(await read(store, tags=["user:nobody"])) == 300
    assert site.index_sizes()[1] == 1800


async def test_two_rewrites_of_the_same_entries_both_take_effect(store, other):
    both = [b'[%d, "user:alice", "user:carol"]' % number for number in range(800)]
    await append(store, "a", both)
    await index_all(store)
    counts = await asyncio.gather(
        store.rewrite_journal(erasing("alice"), tags_of),
        other.rewrite_journal(erasing("carol"), tags_of),
    )
    assert counts == [800, 800]
    assert await read(store) == [b'[%d, "user:nobody", "user:nobody"]' % n for n in range(800)]
    assert await read(store, tags=["user:alice", "user:carol"]) == []


@pytest.mark.parametrize("seed", range(2))
async def test_an_erasure_is_complete_while_others_commit_index_and_trim(site, store, other, seed):
    people, chance = ["secret-a", "secret-b", "bob", "carol"], random.Random(seed)
    await fill(store, range(2000), people, run=20)
    for who in people[:2]:
        await drop(store, f"of-{who}")
    added = []

    async def serve():
        while not erasure.done():
            added.append(2000 + len(added))
            await append(other, f"new-{chance.randrange(9)}", [line(added[-1])])

    async def repeat(step):
        while not erasure.done():
            await step()
            await asyncio.sleep(chance.random() / 200)

    async def erase(worker, who):
        await asyncio.sleep(chance.random() / 20)
        await worker.rewrite_journal(erasing(who), tags_of)
        await worker.purge()

    erasure = asyncio.gather(erase(store, "secret-a"), erase(other, "secret-b"))
    await asyncio.gather(
        erasure,
        repeat(lambda: other.index_journal(tags_of, chance.randrange(1, 200))),
        repeat(lambda: other.trim_journal(below(500), tags_of, chance.randrange(1, 40))),
        *([] if store is other else [serve()]),
    )
    await trim_all(store, below(500))
    await index_all(store)
    await store.purge()

    assert b"secret" not in site.contents()
    assert await numbers(store) == [*range(500, 2000), *added]
    assert await numbers(store, tags=["all"]) == [*range(500, 2000), *added]
    assert site.index_sizes()[1] == 2 * (1500 + len(added))
