"""Time as whole numbers: frequencies, calendars and holidays."""
