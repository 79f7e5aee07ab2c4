// Who is logged in, and what they use. The shell loads it for every page.
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Capacity } from "./types";

export const CapacityContext = createContext<Capacity>(null as never);

export function useCapacity(): Capacity {
  return useContext(CapacityContext);
}

/** The query that names the tenant of a template, volume or credential. Only the owner sees others'. */
export function useTenantQuery(): (thing: { tenant: string }) => { tenant?: string } {
  const { owner } = useCapacity();
  return ({ tenant }) => (owner ? { tenant } : {});
}
