"""Reading history back for clients.

selection   the series that a call asks for
subjects    what a timeline needs to know of each
charts      one series in a given number of points
exports     all readings, a page at a time
"""
