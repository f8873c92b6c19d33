"""Parts of queries on PostgreSQL's own tables."""

FIRST_USER_OID = 16384
USER_SCHEMA = "n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'"
RELATIONS = "pg_class o JOIN pg_namespace n ON n.oid = o.relnamespace"
ROUTINES = "pg_proc o JOIN pg_namespace n ON n.oid = o.pronamespace"


def own(catalog: str, kinds: str = "'e'") -> str:
    """Objects in user schemas that are not part of an extension or, with more `kinds`, of another object."""
    return f"""o.oid >= {FIRST_USER_OID} AND {USER_SCHEMA} AND NOT EXISTS (SELECT FROM pg_depend d
        WHERE d.classid = '{catalog}'::regclass AND d.objid = o.oid AND d.objsubid = 0 AND d.deptype IN ({kinds}))"""
