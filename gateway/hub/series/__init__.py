"""What the hub's features speak of. Nothing here does I/O.

catalog             a series, a sensor, and all of a hub's
readings            a reading, and the rules that every one obeys
reports, records    a reading as a call reports it, and as it stands in a file
presence            whether a sensor is there
references          names of series inside stored JSON
tags                what a sensor's tags may be, and which sensors have them
units               converting between them
patterns            choosing series by their names
"""
