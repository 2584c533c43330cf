"""View data, chart specs and the site. Statistics come from the other stages."""
