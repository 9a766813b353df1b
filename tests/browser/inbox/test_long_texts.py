"""The line diff, in previews and in edited arguments."""

import random
import re

import pytest
from playwright.async_api import expect

from agui_hitl.testing import call
from tests.browser.axe import is_accessible
from tests.browser.inbox import tools
from tests.browser.inbox.office import button, field, shows

pytestmark = pytest.mark.asyncio(loop_scope="module")

CLAUSES = [f"Clause {n} is due in 30 days." for n in range(1, 41)]
DIFF = """async ([pairs, steps]) => {
  const { diff } = await import("./inbox/diff.js");
  return pairs.map(([before, after]) => diff([...before], [...after], steps ?? undefined));
}"""

DRAW = """async ([before, after, unfold]) => {
  const { linesView } = await import("./inbox/lines.js");
  const view = linesView(before, after, ["Before", "After"]);
  while (unfold && view.querySelector("button")) view.querySelector("button").click();
  const texts = (selector) => [...view.querySelectorAll(selector)].map((e) => e.textContent);
  return [".diff-line:not(.added) bdi", ".diff-line:not(.removed) bdi", "button"].map(texts);
}"""


def part(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, exact=True))


async def test_a_preview_and_an_edit_show_the_lines_that_changed(office):
    await tools.start(office)
    office.published = "\n".join(CLAUSES)
    proposed = office.published.replace("20 is due in 30", "20 is due in 60")
    await office.propose(call("publish", text=proposed))
    page = await office.open()
    preview = part(page, "Preview")
    await expect(preview.locator(".diff-line.removed")).to_have_text(
        f"20\u2212Removed: {CLAUSES[19]}"
    )
    await expect(preview.locator(".diff-line.added")).to_contain_text("20+Added: Clause 20")
    await expect(preview.locator("strong")).to_have_text(["30", "60"])
    await expect(preview.locator(".diff-line")).to_have_count(6)
    await button(page, "Show 17 unchanged lines").press("Enter")
    await expect(preview.locator(".diff-line").first).to_be_focused()

    first, *rest = proposed.split("\n")
    edited = "\n".join([*rest, f"{first} "])
    await field(page, "text").fill(edited)
    changed = page.locator(".changes .diff-line:not(.kept)")
    await expect(changed).to_have_text([f"1\u2212Removed: {first}", f"40+Added: {first}space"])
    await is_accessible(page)

    await button(page, "Approve").click()
    await shows(page, "Published")
    await expect(part(page, "Changed before approval")).to_contain_text("1 line added")
    assert office.ran == [edited]


async def test_what_was_unfolded_stays_so_when_news_arrives(office):
    await tools.start(office)
    office.published = "\n".join(CLAUSES)
    record = await office.propose(call("publish", text=f"{office.published}\nSigned."))
    page = await office.open()
    await button(page, "Show 38 unchanged lines").click()
    await office.service.approvals.decide(record.id, approved=False)
    await shows(page, "Rejected")
    await expect(page.locator(".diff-line")).to_have_count(41)
    await expect(page.locator(".diff-line").first).to_be_focused()


async def test_a_very_large_text_is_drawn_in_parts_that_leave_nothing_out(office):
    await tools.start(office)
    page = await office.open()
    before = [str(n) for n in range(50_000)]
    after = random.Random(1).sample(before, len(before))
    old, new, [more] = await page.evaluate(DRAW, ["\n".join(before), "\n".join(after), False])
    assert len(old) + len(new) == 300
    assert re.fullmatch(r"Show more: 99,\d\d\d changed lines not shown yet", more)

    before = before[:1500]
    after = [f"{line}!" if int(line) % 9 == 0 and int(line) > 700 else line for line in before]
    drawn = await page.evaluate(DRAW, ["\n".join(before), "\n".join(after), True])
    assert drawn == [before, after, []]


async def test_a_diff_spells_out_both_sides_and_keeps_all_that_it_can(office):
    def most_in_common(one, other):
        row = [0] * (len(other) + 1)
        for item in one:
            above, row = row, [0]
            for at, each in enumerate(other):
                row.append(above[at] + 1 if item == each else max(above[at + 1], row[at]))
        return row[-1]

    def spelt(runs, side):
        return "".join(item for run in runs for item in run.get("kept") or run[side])

    await office.start()
    page = await office.open()
    chance = random.Random(2)
    texts = ["".join(chance.choices("abcd", k=chance.randrange(14))) for _ in range(600)]
    pairs = [texts[at : at + 2] for at in range(0, len(texts), 2)]
    for steps in (None, 5):
        for pair, runs in zip(pairs, await page.evaluate(DIFF, [pairs, steps]), strict=True):
            assert [spelt(runs, "removed"), spelt(runs, "added")] == pair
            assert steps or sum(len(run.get("kept", ())) for run in runs) == most_in_common(*pair)
