/** The list of tenants: what each holds of its quotas now, and what it has used this month. */
import { meterColumn, textColumn } from "./columns.js";
import { NONE, duration, mib, number } from "./format.js";

/** @typedef {{id: string, tenant?: Tenant, usage?: Usage}} Account */

const MIB_SECONDS_PER_GIB_HOUR = 1024 * 3600;

/** A tenant that was deleted still has its usage. @param {import("./model.js").Model} model */
function accounts({ tenants, usage }) {
  /** @type {Map<string, Account>} */
  const all = new Map(
    tenants.value?.tenants.map((tenant) => [tenant.name, { id: tenant.name, tenant }]),
  );
  for (const row of usage.value?.usage ?? [])
    all.set(row.tenant, { ...all.get(row.tenant), id: row.tenant, usage: row });
  return [...all.values()];
}

/**
 * @param {string} title
 * @param {string} flex
 * @param {string} classes
 * @param {Quota} quota
 * @param {(value: number) => string} format
 * @returns {import("./table.js").Column<Account>}
 */
function quotaColumn(title, flex, classes, quota, format) {
  return meterColumn(
    title,
    flex,
    classes,
    ({ tenant }) => ({ part: tenant?.used[quota] ?? -1, whole: tenant?.quotas[quota] }),
    ({ tenant }) => {
      if (!tenant) return NONE;
      const limit = tenant.quotas[quota];
      return format(tenant.used[quota]) + (limit === null ? "" : ` / ${format(limit)}`);
    },
  );
}

/**
 * @param {string} title
 * @param {string} classes
 * @param {"runs" | "cpu_seconds" | "mib_seconds"} key
 * @param {(value: number) => string} format
 * @returns {import("./table.js").Column<Account>}
 */
function usageColumn(title, classes, key, format) {
  /** @param {Account} account */
  const amount = ({ usage }) => usage?.[key] ?? 0;
  return textColumn(
    title,
    "0 1 126px",
    `number ${classes}`,
    (account) => format(amount(account)),
    amount,
  );
}

/**
 * @param {import("./model.js").Model} model
 * @param {(account: Account) => void} onPick
 * @returns {import("./list.js").ListPlan<Account>}
 */
export function tenantList(model, onPick) {
  return {
    id: "tenants",
    noun: "tenants",
    ifNone: ["No tenants", "The command mayfly tenant create makes one."],
    feeds: [model.tenants, model.usage],
    items: () => accounts(model),
    columns: [
      textColumn("Tenant", "1 1 90px", "", ({ id, tenant }) => (tenant ? id : `${id} (deleted)`)),
      quotaColumn("VMs", "0 1 110px", "", "vms", number),
      quotaColumn("Memory", "0 1 170px", "wide", "memory_mib", mib),
      quotaColumn("Stored", "0 1 170px", "widest", "stored_mib", mib),
      usageColumn("Runs this month", "medium", "runs", number),
      usageColumn("CPU this month", "", "cpu_seconds", (seconds) => duration(1000 * seconds)),
      usageColumn("GiB-hours", "medium", "mib_seconds", (held) =>
        number(held / MIB_SECONDS_PER_GIB_HOUR),
      ),
    ],
    matches: ({ id }, { finds }) => finds(() => [id]),
    onPick,
  };
}
