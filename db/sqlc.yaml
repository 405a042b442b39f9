version: "2"
sql:
  - engine: postgresql
    schema: migrations
    queries: queries
    gen:
      go:
        package: db
        out: .
        sql_package: pgx/v5
        output_db_file_name: queries.sql.go
        output_models_file_name: models.sql.go
        emit_pointers_for_null_types: true
        query_parameter_limit: 3
        omit_unused_structs: true
        initialisms: [id, url, api]
        overrides:
          - { db_type: uuid, go_type: github.com/google/uuid.UUID }
          - { db_type: uuid, nullable: true, go_type: github.com/google/uuid.NullUUID }
          - { db_type: timestamptz, go_type: time.Time }
          - { db_type: timestamptz, nullable: true, go_type: { import: time, type: Time, pointer: true } }
          - { db_type: pg_catalog.interval, go_type: time.Duration }
          - { db_type: interval, go_type: time.Duration }
          - { db_type: inet, nullable: true, go_type: github.com/sqlc-dev/pqtype.Inet }
          - { db_type: jsonb, nullable: true, go_type: github.com/sqlc-dev/pqtype.NullRawMessage }
