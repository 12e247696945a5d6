"""Tools that only our own tests need. The rest are in `gateway.testing`."""
