"""Reading history back for clients.

selection   the series that a call asks for
charts      one series in a given number of points
exports     all readings, a page at a time
"""
