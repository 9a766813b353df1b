-- Settings for the store's functions, so that each query is planned once, as a walk of an index.
-- Without them, a plan that was made while a table was small would scan it when it is large.
DO $$
DECLARE
    function regprocedure;
BEGIN
    FOR function IN
        SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE pronamespace = ':schema'::regnamespace AND prokind = 'f'
            AND lanname = 'plpgsql'
    LOOP
        EXECUTE format(
            'ALTER FUNCTION %s SET search_path = :schema, pg_temp'
            ' SET plan_cache_mode = force_generic_plan SET jit = off'
            ' SET max_parallel_workers_per_gather = 0'
            ' SET enable_seqscan = off SET enable_bitmapscan = off'
            ' SET enable_hashjoin = off SET enable_mergejoin = off',
            function);
    END LOOP;
END $$;
