// Test files run side by side. By default an idle OpenMP thread spins for milliseconds, on a core that another needs.
process.env.GOMP_SPINCOUNT ??= "1000";
