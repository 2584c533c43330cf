"""From sources to released periods: `reading` tells what a table means, and the rest decides what it changes."""
