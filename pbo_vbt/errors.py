"""What pbo_vbt raises. Each message names the cause and the remedy."""


class PBOError(ValueError):
    """Base of every error that bad input causes."""


class OptionError(PBOError):
    """An option has a value that cannot be used."""


class DataError(PBOError):
    """The returns cannot be scored as they are."""


class NotASearchError(DataError):
    """There is one trial only, so there is no selection to audit."""


class ReturnsUnavailableError(PBOError):
    """A figure needs the full returns, and the result no longer has them."""


class StoreError(PBOError):
    """A trials store is damaged, too new, or cannot be written."""


class SweepError(PBOError):
    """A sweep failed, is unfinished, or no longer matches what it stored."""
