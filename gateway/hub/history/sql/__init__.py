"""Users' own SQL.

queries        handing a query to a worker process
query_worker   that process
query_ranges   the range of time that a query reads
"""
