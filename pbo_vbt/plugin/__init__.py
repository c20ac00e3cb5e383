"""All that attaches to pandas and vectorbt. Importing this package attaches it."""

from pbo_vbt.plugin import accessors, links, plots, stats

accessors.attach()
links.attach()
stats.attach()
plots.attach()
