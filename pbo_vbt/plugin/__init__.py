"""All that attaches to pandas and vectorbt. Importing this package attaches it."""

from pbo_vbt.plugin import accessors, plots, stats

accessors.attach()
stats.attach()
plots.attach()
