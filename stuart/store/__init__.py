"""Read and write `stuart.db`: its tables, formats, file versions and commits."""
