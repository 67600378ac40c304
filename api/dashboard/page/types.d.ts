/** What the page reads of the API's replies. api/openapi.yaml has them whole. */

interface Session {
  secret: string;
  role: "operator" | "tenant" | "dashboard";
  tenant?: string;
  expires_at: string;
}

interface Status {
  version: string;
  accel: "kvm" | "emulated";
  draining?: true;
  capacity?: Record<
    "vms" | "vms_used" | "memory_mib" | "memory_mib_used" | "queue" | "queued",
    number
  >;
  pool?: { size: number; ready: number };
}

interface Vm {
  id: string;
  kind: "run" | "sandbox";
  state: string;
  tenant: string;
  template: string;
  cpus: number;
  memory_mib: number;
  disk_mib: number;
  created_at: string;
  network: boolean;
  workspace?: string;
  labels?: Record<string, string>;
  expires_at?: string;
  message?: string;
  use?: {
    cpu_ms: number;
    cpu_percent: number;
    memory_bytes: number;
    disk_used_bytes: number;
    disk_read_bytes: number;
    disk_written_bytes: number;
    net_received_bytes: number;
    net_sent_bytes: number;
  };
}

type Phase = "queue" | "vm" | "setup" | "task" | "finish";

interface Ending {
  reason: string;
  exit_code: number;
}

interface Run extends Ending {
  id: string;
  tenant: string;
  template: string;
  ended_at: string;
  request_id?: string;
  cpu_ms: number;
  total_ms: number;
  phases_ms: Record<Phase, number>;
}

interface RunExit extends Ending {
  type: "exit";
  message?: string;
  usage?: { wall_ms: number; cpu_ms: number; peak_memory_bytes: number };
}

type RunEvent =
  { type: "started"; id: string } | { type: "stdout" | "stderr"; data: string } | RunExit;

interface Sample {
  at: string;
  runs: number;
  failed_runs: number;
  start_p50_ms?: number;
  start_p95_ms?: number;
  total_p50_ms?: number;
  vms: number;
  paused: number;
  queued?: number;
}

interface Samples {
  interval_s: number;
  samples: Sample[];
}

type Quota = "vms" | "memory_mib" | "stored_mib" | "cpu_budget_s";

interface Tenant {
  name: string;
  quotas: Record<Quota, number | null>;
  used: Record<Quota, number>;
}

interface Usage {
  tenant: string;
  runs: number;
  cpu_seconds: number;
  mib_seconds: number;
}

/** A colour with a meaning; see theme.css. */
type Tone = "good" | "calm" | "warn" | "bad" | "sky" | "quiet";
