"""How the gateway is doing, for the people and programs that watch it.

routes    /healthz, /status and /metrics
damage    /damage
upgrades  /upgrades
stats     totals over all instances, and the event loop's lag
metrics   the same in Prometheus's format
"""
