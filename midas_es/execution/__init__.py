"""Hash partitioning of tables on disk, and executors that run a task on each partition."""
