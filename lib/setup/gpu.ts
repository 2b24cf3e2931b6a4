import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const DRIVER_LIBRARY = "libcuda.so.1";
/** Searched by the loader, though a container's ld.so.cache may predate the driver that was mounted into it. */
const SYSTEM_FOLDERS = ["/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu", "/usr/lib64", "/usr/lib"];

/**
 * Whether an NVIDIA GPU is visible to this process. It loads nothing, so it does not tell whether CUDA works.
 * @param root - The root of the file system to look in.
 */
export function gpuDriverPresent(root = "/"): boolean {
  const visible = process.env.CUDA_VISIBLE_DEVICES?.trim();
  if (visible === "" || visible?.startsWith("-")) return false;
  return hasDeviceNode(root) && hasDriverLibrary(root);
}

/** Such as `580.65.06`. */
export function gpuDriverVersion(): string | undefined {
  return /\b\d{3,}\.\d+(\.\d+)?\b/.exec(readOrEmpty("/proc/driver/nvidia/version"))?.[0];
}

function hasDeviceNode(root: string): boolean {
  const devices = join(root, "dev");
  // WSL shows every GPU as dxg.
  return existsSync(devices) && readdirSync(devices).some((name) => /^(nvidia\d+|dxg)$/.test(name));
}

function hasDriverLibrary(root: string): boolean {
  const folders = [...(process.env.LD_LIBRARY_PATH?.split(":").filter(Boolean) ?? []), ...SYSTEM_FOLDERS];
  return (
    folders.some((folder) => existsSync(join(root, folder, DRIVER_LIBRARY))) ||
    readOrEmpty(join(root, "etc/ld.so.cache")).includes(DRIVER_LIBRARY)
  );
}

function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "latin1");
  } catch {
    return "";
  }
}
