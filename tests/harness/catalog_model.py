"""What a served lake must hold after any sequence of changes: the rules of docs/policies.md and docs/catalogs.md,
without the product's code. test_catalog_model.py runs the same changes on this and on a server."""

from dataclasses import dataclass, field
from pathlib import Path

Name = tuple[str, str, str]  # catalog, schema, table
REGIONS = ("eu", "us", "jp", "br")
MASK = "***"


@dataclass(frozen=True, order=True)
class Policy:
    """A filter that hides one region, or without a region a mask on the email."""

    role: str
    region: str

    @property
    def name(self):
        return f"{self.role}_{self.region or 'email'}"


@dataclass(eq=False)
class Table:
    serial: int
    format: str
    has_region: bool
    folder: Path = Path()
    files: set[Path] = field(default_factory=set)
    metadata_url: str = ""
    is_external: bool = False  # the lake didn't make its folder
    is_ratified: bool = False
    grants: set[tuple[str, str]] = field(default_factory=set)  # role and privilege

    # While it is dropped.
    last_name: Name = ("", "", "")
    policies: set[Policy] = field(default_factory=set)
    expiry_deletes: bool = False

    def rows(self):
        return {(self.serial * 10 + i, region, f"u{i}@{self.serial}.example") for i, region in enumerate(REGIONS)}


@dataclass
class Model:
    roles: dict[str, tuple[str, ...]]  # of each principal
    live: dict[Name, Table] = field(default_factory=dict)
    dropped: list[Table] = field(default_factory=list)  # latest last
    unowned: list[Table] = field(default_factory=list)  # forgotten, with their files left
    policies: dict[Name, set[Policy]] = field(default_factory=dict)
    schema_grants: dict[tuple[str, ...], set[tuple[str, str]]] = field(default_factory=dict)
    disabled: set[str] = field(default_factory=set)

    def policies_on(self, name):
        return self.policies.setdefault(name, set())

    def grants_on(self, name):
        return self.live[name].grants if len(name) == 3 else self.schema_grants.setdefault(name, set())

    def readers(self, table, name):
        return {role for role, _ in table.grants | self.grants_on(name[:2])}

    def visible(self, principal, name):
        """The rows that the principal can read if enabled, as sets of id and email; or None if it is refused."""
        table, roles = self.live[name], set(self.roles[principal])
        readers = roles & self.readers(table, name)
        policies = [policy for policy in self.policies_on(name) if policy.role in roles]
        filters = [policy for policy in policies if policy.region]
        if not readers or (filters and not table.has_region):
            return None
        filtering = {policy.role for policy in filters} & readers
        hidden = [{policy.region for policy in filters if policy.role == role} for role in filtering]
        hidden = hidden or [{policy.region for policy in filters}]
        is_masked = len(filters) < len(policies)
        return {
            (id, MASK if is_masked else email)
            for id, region, email in table.rows()
            if any(region not in regions for regions in hidden)
        }

    def rename(self, old, new):
        self.live[new] = self.live.pop(old)
        self.policies_on(new).update(self.policies_on(old))

    def drop(self, name, *, expiry_deletes):
        table = self.live.pop(name)
        table.last_name, table.policies = name, set(self.policies_on(name))
        table.expiry_deletes = expiry_deletes and not table.is_external
        self.dropped.append(table)
        return table

    def undrop(self, table, name):
        self.dropped.remove(table)
        self.live[name] = table
        self.policies_on(name).update(table.policies)

    def register(self, table, name):
        self.undrop(table, name)
        table.grants, table.is_external = set(), True

    def drop_policy(self, name, policy):
        self.policies_on(name).remove(policy)
        if name not in self.live:
            for table in self.dropped:
                if table.last_name == name:
                    table.policies.discard(policy)

    def has_policies(self, role):
        held = [*self.policies.values(), *(table.policies for table in self.dropped)]
        return any(policy.role == role for policies in held for policy in policies)
