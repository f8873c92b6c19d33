"""The query for all that a PostgreSQL database defines beside its tables, columns and routines."""

from bird_interact.engines.postgres.system_tables import FIRST_USER_OID, RELATIONS, ROUTINES, USER_SCHEMA, own

_OWN = f"{RELATIONS} AND {own('pg_class')}"
_TYPES = f"""pg_type o JOIN pg_namespace n ON n.oid = typnamespace AND {own("pg_type", "'e', 'i'")}"""
_UNDERSTOOD = "{pg_class,pg_proc,pg_type,pg_constraint,pg_attrdef,pg_trigger,pg_rewrite,pg_policy,pg_namespace}"
_ROLE = """CASE WHEN grantee = 0 THEN 'public' WHEN pg_get_userbyid(grantee) ~ '^bird_interact_' THEN 'owner'
    ELSE grantee::regrole::text END"""

# Each gives a kind, the oid of its table, its own name, and a text that leaves that name out where it can.
_QUERIES = [
    f"""SELECT 'constraint', o.oid, conname::text, pg_get_constraintdef(c.oid)
        FROM {_OWN} JOIN pg_constraint c ON conrelid = o.oid AND contype NOT IN ('n', 't')""",
    f"""SELECT CASE WHEN indisunique THEN 'unique index' ELSE 'index' END, o.oid,
            (SELECT relname FROM pg_class WHERE oid = indexrelid),
            concat_ws(' ', (SELECT string_agg(pg_get_indexdef(indexrelid, at, true), ', ')
                FROM generate_series(1, indnkeyatts) at), pg_get_expr(indpred, indrelid, true),
                lower(substring(pg_get_indexdef(indexrelid) FROM 'NULLS NOT DISTINCT')),
                (SELECT string_agg('using ' || opcname, ' ' ORDER BY opcname) FROM pg_opclass
                    WHERE oid = ANY (indclass::oid[]) AND NOT opcdefault),
                (SELECT 'using ' || amname FROM pg_class i JOIN pg_am a ON a.oid = i.relam
                    WHERE i.oid = indexrelid AND amname <> 'btree'))
        FROM {_OWN} JOIN pg_index ON indrelid = o.oid
        WHERE NOT EXISTS (
            SELECT FROM pg_constraint WHERE conindid = indexrelid AND conrelid = o.oid AND contype <> 'f')""",
    f"""SELECT 'trigger', o.oid, tgname, concat_ws(' ', pg_get_triggerdef(t.oid), nullif(tgenabled, 'O'))
        FROM {_OWN} JOIN pg_trigger t ON tgrelid = o.oid AND NOT tgisinternal""",
    f"""SELECT 'rule', o.oid, rulename, concat_ws(' ', pg_get_ruledef(r.oid), nullif(ev_enabled, 'O'))
        FROM {_OWN} JOIN pg_rewrite r ON ev_class = o.oid AND rulename <> '_RETURN'""",
    f"""SELECT 'policy', o.oid, polname, concat_ws(' ', polcmd, polpermissive,
            (SELECT string_agg({_ROLE}, ' ' ORDER BY grantee) FROM unnest(polroles) grantee),
            pg_get_expr(polqual, polrelid), 'check', pg_get_expr(polwithcheck, polrelid))
        FROM {_OWN} JOIN pg_policy ON polrelid = o.oid""",
    f"""SELECT 'option', o.oid, '', option FROM {_OWN} AND relkind NOT IN ('i', 'I'), unnest(reloptions || ARRAY[
            CASE WHEN relrowsecurity THEN 'row level security' END,
            CASE WHEN relforcerowsecurity THEN 'force row level security' END,
            CASE WHEN relpersistence = 'u' THEN 'unlogged' END,
            CASE WHEN relreplident <> 'd' AND relkind = 'r' THEN concat('replica identity ', relreplident) END,
            'partition by ' || lower(pg_get_partkeydef(o.oid)),
            CASE WHEN NOT relispopulated THEN 'with no data' END,
            CASE WHEN pg_get_userbyid(relowner) ~ '_login[0-9]+$' THEN 'another owner' END,
            (SELECT concat_ws(' ', 'inherits', inhparent::regclass, pg_get_expr(relpartbound, o.oid))
                FROM pg_inherits WHERE inhrelid = o.oid ORDER BY inhseqno DESC LIMIT 1)]) option
        WHERE option IS NOT NULL""",
    f"""SELECT 'option', o.oid, '', concat_ws(' ', attname, 'collate', attcollation::regcollation)
        FROM {_OWN} AND relkind IN ('r', 'p') JOIN pg_attribute ON attrelid = o.oid AND NOT attisdropped
            JOIN pg_type t ON t.oid = atttypid AND attcollation <> typcollation""",
    f"""SELECT 'option', o.oid, '', concat_ws(' ', attname, 'storage', attstorage)
        FROM {_OWN} AND relkind IN ('r', 'p') JOIN pg_attribute ON attrelid = o.oid AND NOT attisdropped
            JOIN pg_type t ON t.oid = atttypid AND attstorage <> typstorage""",
    # Dropped columns count towards the 1,600 that a table can have.
    f"""SELECT 'option', o.oid, '', 'hundreds of dropped columns' FROM {_OWN} AND relnatts > 100
        WHERE (SELECT count(*) FROM pg_attribute WHERE attrelid = o.oid AND attisdropped) > 100""",
    # What its owner may do shows only where it was taken away. The roles that read for us are left out.
    f"""SELECT 'grant', relation, '', concat_ws(' ', object, CASE WHEN is_given THEN 'gives' ELSE 'withholds' END,
            privilege_type, {_ROLE}, CASE WHEN is_grantable THEN 'with grant option' END)
        FROM (SELECT o.oid, relname::text, relacl, relowner, CASE relkind WHEN 'S' THEN 's' ELSE 'r' END FROM {_OWN}
            UNION ALL SELECT o.oid, attname, attacl, relowner, 'c' FROM {_OWN} JOIN pg_attribute ON attrelid = o.oid
            UNION ALL SELECT NULL, nspname, nspacl, nspowner, 'n' FROM pg_namespace n WHERE {USER_SCHEMA}
            UNION ALL SELECT NULL, proname, proacl, proowner, 'f' FROM pg_proc WHERE oid >= {FIRST_USER_OID}
            UNION ALL SELECT NULL, typname, typacl, typowner, 'T' FROM pg_type WHERE oid >= {FIRST_USER_OID}
        ) objects (relation, object, acl, owner, kind),
        LATERAL (SELECT *, true FROM (SELECT * FROM aclexplode(acl)
                WHERE grantee <> owner AND pg_get_userbyid(grantee) !~ '^bird_interact_'
                EXCEPT SELECT * FROM aclexplode(acldefault(kind::"char", owner))) given
            UNION ALL SELECT *, false FROM (SELECT * FROM aclexplode(acldefault(kind::"char", owner))
                EXCEPT SELECT * FROM aclexplode(acl)) withheld
        ) changes (grantor, grantee, privilege_type, is_grantable, is_given) WHERE acl IS NOT NULL""",
    f"""SELECT 'comment', NULL, '', (pg_identify_object(classoid, objoid, objsubid)).identity || ' is ' || description
        FROM pg_description WHERE objoid >= {FIRST_USER_OID} AND NOT EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid) = (classoid, objoid) AND deptype = 'e')""",
    f"""SELECT 'type', NULL, typname, concat_ws(' ', typtype, format_type(nullif(typbasetype, 0), typtypmod),
            nullif(typnotnull, false), typdefault,
            (SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) FROM pg_enum
                WHERE enumtypid = o.oid),
            (SELECT string_agg(pg_get_constraintdef(oid), ' ' ORDER BY oid) FROM pg_constraint WHERE contypid = o.oid),
            (SELECT string_agg(format('field %s: %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
                FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped))
        FROM {_TYPES}""",
    f"""SELECT 'sequence', NULL, relname, concat_ws(' ', 'start', seqstart, 'increment', seqincrement,
            'minvalue', seqmin, 'maxvalue', seqmax, CASE WHEN NOT seqcycle THEN 'no' END, 'cycle cache', seqcache,
            (SELECT 'owned by ' || (pg_identify_object(refclassid, refobjid, refobjsubid)).identity FROM pg_depend
                WHERE (classid, objid, deptype) = ('pg_class'::regclass, o.oid, 'a') LIMIT 1))
        FROM {_OWN} JOIN pg_sequence ON seqrelid = o.oid""",
    f"""SELECT 'overload', NULL, proname, proname || '(), which is built in' FROM {ROUTINES}
        WHERE {own("pg_proc")} AND proname IN (SELECT proname FROM pg_proc WHERE pronamespace = 11)""",
    f"SELECT 'schema', NULL, nspname, nspname FROM pg_namespace n WHERE {USER_SCHEMA}",
    # Whatever else can be made has an owner or lies in a schema: operators, casts, extensions, large objects...
    f"""SELECT type, NULL, identity, concat_ws(' ', identity,
            (SELECT string_agg(used, ', ' ORDER BY used) FROM (
                SELECT DISTINCT (pg_identify_object(refclassid, refobjid, refobjsubid)).identity FROM pg_depend d
                WHERE (d.classid, d.objid) = (objects.classid, objects.objid)) uses (used)),
            (SELECT stxkind::text FROM pg_statistic_ext WHERE (tableoid, oid) = (classid, objid)),
            (SELECT string_agg(privilege_type || ' ' || {_ROLE}, ', ' ORDER BY privilege_type, grantee)
                FROM pg_default_acl a, aclexplode(defaclacl) WHERE (a.tableoid, a.oid) = (classid, objid)))
        FROM (
            SELECT classid, objid FROM pg_depend WHERE objid >= {FIRST_USER_OID} AND deptype = 'n'
            UNION SELECT classid, objid FROM pg_shdepend
                WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
            EXCEPT SELECT classid, objid FROM pg_depend WHERE objid >= {FIRST_USER_OID} AND deptype IN ('e', 'i', 'a')
                AND classid NOT IN ('pg_statistic_ext'::regclass, 'pg_default_acl'::regclass)
        ) objects, pg_identify_object(classid, objid, 0)
        WHERE classid <> ALL ('{_UNDERSTOOD}'::regclass[])""",
]

DEFINITIONS = f"""SELECT kind, relname AS owner, name, text, nspname AS schema
    FROM ({" UNION ALL ".join(_QUERIES)}) found (kind, relation, name, text)
        LEFT JOIN ({RELATIONS}) ON o.oid = relation
    ORDER BY 1, 2, 5, 4, 3"""
