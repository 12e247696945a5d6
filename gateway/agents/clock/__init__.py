"""An instance's timers, and its date when the system's clock is set.

timers         timers that end with the instance, or that wake it
steady_date    a date that does not jump, and the moving of deadlines when the system's clock does
date_log       which dates the clock has shown, to tell a wrong date from a long outage
"""
