"""Arrays and labels to matplotlib. Nothing here knows a result class."""

from gaptree._errors import optional

optional("matplotlib", "report")
