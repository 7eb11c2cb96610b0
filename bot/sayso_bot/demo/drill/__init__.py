"""Parts for rehearsing Sayso end to end, shared by the tests, the benchmarks and the demo."""
