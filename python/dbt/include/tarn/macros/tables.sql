{# A table is rebuilt by CREATE OR REPLACE, which is one commit, and keeps its id, location and history. #}

{% macro tarn_table_format(relation) %}
  {{ return(config.get('table_format') or adapter.default_table_format(relation)) }}
{% endmacro %}

{% macro tarn_changes_format(existing) %}
  {% set wanted = tarn_table_format(existing) %}
  {{ return(existing.is_table and wanted and wanted != adapter.describe(existing)['format']) }}
{% endmacro %}

{% macro tarn_table_options(relation) %}
  {% set terms = config.get('partition_by') %}
  {% set properties = config.get('table_properties') or {} %}
  {% if properties is not mapping %}
    {% do exceptions.raise_compiler_error('table_properties must map names to values') %}
  {% endif %}
  {% set options = [] %}
  {% for key, value in dict(properties, format=tarn_table_format(relation)).items() if value is not none %}
    {% do options.append(adapter.literal(key) ~ ' = ' ~ adapter.literal(value)) %}
  {% endfor %}
  {{ return(
    (' partitioned by (' ~ adapter.partition_terms(terms) ~ ')' if terms else '')
    ~ (' with (' ~ options | join(', ') ~ ')' if options else '')
  ) }}
{% endmacro %}

{% macro tarn__create_table_as(temporary, relation, compiled_code, language='sql') -%}
  {%- set has_contract = config.get('contract').enforced -%}
  {%- set _ = kwargs -%} {#- dbt-duckdb's callers add its own options -#}
  {{ get_assert_columns_equivalent(compiled_code) if has_contract }}
  {{ config.get('sql_header') or '' }}
  {% if temporary -%}
    create or replace temporary table {{ relation.include(database=false, schema=false) }} as (
      {{ compiled_code }}
    );
  {%- elif has_contract -%}
    create or replace table {{ relation }} {{ get_table_columns_and_constraints() }}{{ tarn_table_options(relation) }};
    insert into {{ relation }} by name (
      {{ compiled_code }}
    );
  {%- else -%}
    create or replace table {{ relation }}{{ tarn_table_options(relation) }} as (
      {{ compiled_code }}
    );
  {%- endif %}
{%- endmacro %}

{# A view and a table can't replace each other in one commit, nor can tables of two formats in most catalogs. There the
   old one is dropped only once the new one has been built under another name, and a build that fails loses nothing. #}
{% macro tarn_make_way(existing, rehearsal, table_format=none) %}
  {% do adapter.commit() %}
  {% if not (table_format and adapter.can_replace(existing, table_format)) %}
    {% do adapter.rehearse(rehearsal) %}
    {% do adapter.drop_relation(existing) %}
  {% endif %}
  {% do adapter.begin() %}
{% endmacro %}

{% macro tarn_build_table(existing, target, query) %}
  {% if existing and (existing.is_view or tarn_changes_format(existing)) %}
    {% set staged = make_temp_relation(target) %}
    {% do run_query(create_table_as(true, staged, query)) %}
    {% set query = 'select * from ' ~ staged %}
    {% do tarn_make_way(existing, create_table_as(false, adapter.stand_in(target), query), tarn_table_format(target)) %}
  {% endif %}
  {% call statement('main') %}{{ create_table_as(false, target, query) }}{% endcall %}
{% endmacro %}

{% macro tarn__create_view_as(relation, sql) -%}
  {{ get_assert_columns_equivalent(sql) if config.get('contract').enforced }}
  {{ config.get('sql_header') or '' }}
  create or replace view {{ relation }} as (
    {{ sql }}
  );
{%- endmacro %}

{% macro tarn_create_seed_sql(relation, model, agate_table) %}
  {% set types = model['config'].get('column_types', {}) %}
  create or replace table {{ relation }} (
    {%- for name in agate_table.column_names %}
      {{ adapter.quote_seed_column(name | string, model['config'].get('quote_columns')) }}
      {{ types[name] if name in types else adapter.convert_type(agate_table, loop.index0) }}{{ ',' if not loop.last }}
    {%- endfor %}
  ){{ tarn_table_options(relation) }}
{% endmacro %}

{# In dbt's dialect. DuckDB would guess one, and may take an apostrophe for a quote, or a row for a comment. #}
{% macro tarn_fill_seed_sql(relation, model) %}
  copy {{ relation }} from {{ adapter.literal(adapter.get_seed_file_path(model)) }} (
    format csv, header true, delimiter {{ adapter.literal(config.get('delimiter') or ',') }}, quote '"', escape '"',
    comment '', skip 0, nullstr ['', 'null', 'NULL', 'Null']
  )
{% endmacro %}

{% macro tarn__create_csv_table(model, agate_table) %}
  {% set sql = tarn_create_seed_sql(this, model, agate_table) %}
  {% do run_query(sql) %}
  {{ return(sql) }}
{% endmacro %}

{% macro tarn__load_csv_rows(model, agate_table) %}
  {% set sql = tarn_fill_seed_sql(this, model) %}
  {% do run_query(sql) %}
  {{ return(sql) }}
{% endmacro %}

{% macro tarn__reset_csv_table(model, full_refresh, old_relation, agate_table) %}
  {% if tarn_changes_format(old_relation) %}
    {% set stand_in = adapter.stand_in(this) %}
    {% set fill = tarn_fill_seed_sql(stand_in, model) %}
    {% do tarn_make_way(old_relation, tarn_create_seed_sql(stand_in, model, agate_table) ~ ';' ~ fill,
                        tarn_table_format(old_relation)) %}
  {% endif %}
  {{ return(create_csv_table(model, agate_table)) }}
{% endmacro %}
