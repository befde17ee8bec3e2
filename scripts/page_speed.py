"""Times the dashboard in Chromium on a busy week, which it first writes if the file is missing.

Usage: python scripts/page_speed.py week.sqlite
"""

import random
import shutil
import statistics
import sys
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright

from semsense.bench import history, week
from semsense.dashboard.board import Board
from semsense.dashboard.server import Dashboard

# It starts with each page, and gives the time at which map, band and lists have all been painted.
WATCH = """
window.painted = async (isNew) => {
  do await new Promise(requestAnimationFrame);
  while (!(document.querySelector(".pin") && isNew(
    document.querySelector("#band").dataset.until,
    document.querySelector("#transmissions tbody tr")?.item)));
  await new Promise((done) => setTimeout(done));
  return performance.now() / 1000;
};
window.first = painted((until, row) => until && row);
"""
JUMP = """async (at) => {
  const start = performance.now() / 1000;
  document.querySelector("#time").value = new Date(at * 1000).toISOString();
  document.querySelector("#when").requestSubmit();
  const near = (time) => Math.abs(time - at) < 100;
  return await painted((until, row) => near(until) && near(row.start_s)) - start;
}"""
WHOLE = """async () => {
  const start = performance.now() / 1000;
  document.querySelector("#spans [value=all]").click();
  return await painted(() => document.querySelector("#band-note").textContent.includes("summed")) - start;
}"""


def main(path: Path) -> None:
    if not path.exists():
        history.fill(path, week.WEEK_S)
    rng, times_s = random.Random(0), {"first view": [], "jump": [], "the whole week's band": []}
    with closing(Dashboard(Board(path), "0")) as dashboard, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(5):
            with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
                page = context.new_page()
                page.add_init_script(WATCH)
                page.goto(dashboard.url)
                first, jumps, whole = times_s.values()
                first.append(page.evaluate("first"))
                for _ in range(6):
                    jumps.append(page.evaluate(JUMP, week.START_S + rng.uniform(60, week.WEEK_S)))
                whole.append(page.evaluate(WHOLE))
    for what, own in times_s.items():
        print(
            f"{what}: median {statistics.median(own):.2f} s, worst {max(own):.2f} s of {len(own)}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
