"""Figures 5 and 6 of Biller and Oser: two counting experiments, with Bayesian upper limits and the Wilks levels.

python examples/rare_event_search.py [FOLDER]
"""

import sys
from pathlib import Path

import likarchive as la

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "results")
for figure, observed, background in ((5, 10, 5), (6, 5, 9)):
    archive = la.build(
        {
            "experiment": f"{observed} events on a background of {background}",
            "nuisances": "none",
            "parameters": [{"name": "S", "label": "$S$", "unit": "events"}],
            "source": {"poisson": {"observed": observed, "background": background}},
        }
    )
    print(la.summarize(archive, ["90%", "99%"]), end="\n\n")
    la.plot(archive, folder / f"figure{figure}.png", levels=["90%", "95%", "99%"], force=True)
