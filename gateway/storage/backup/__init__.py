"""Backups.

archive    the backup file: writing, checking and unpacking it
restore    making a data folder from one
"""
