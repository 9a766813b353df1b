"""Checks a page with axe-core, in the light and the dark colour scheme."""

from pathlib import Path

AXE = Path(__file__).parent / "runtime/node_modules/axe-core/axe.min.js"

# Preloading fetches the style sheets again, and only rules that are off by default need it.
_RUN = """async () => {
  const rules = { "target-size": { enabled: true } };
  const { violations } = await axe.run({ preload: false, resultTypes: ["violations"], rules });
  return violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id} at ${node.target}: ${node.failureSummary}`));
}"""

# Or else axe may measure a colour that is halfway from one scheme to the other.
_END_TRANSITIONS = """() => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { transition: none !important }");
  document.adoptedStyleSheets.push(sheet);
}"""


async def is_accessible(page):
    """Fails with every violation of WCAG 2.2 AA, or of axe's best practices, that axe finds."""
    assert AXE.is_file(), f"Run `npm ci` in {AXE.parents[2]} first."
    if not await page.evaluate("'axe' in window"):
        # Not a script tag, which the page's Content Security Policy would refuse.
        await page.evaluate(f"() => {{ {AXE.read_text()} }}")
        await page.evaluate(_END_TRANSITIONS)
    was_dark = await page.evaluate("matchMedia('(prefers-color-scheme: dark)').matches")
    for scheme in ("light", "dark") if was_dark else ("dark", "light"):
        await page.emulate_media(color_scheme=scheme)
        violations = await page.evaluate(_RUN)
        assert not violations, "\n".join([f"In the {scheme} scheme:", *violations])
