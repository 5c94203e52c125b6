import type { Undelivered } from '../../delivery/model.js';
import type { Loaded, LoadRequest } from '../port/consumers.js';
import type { Sql } from './sql.js';

type InstanceRow = [state: string, upgradeCount: number, ended: boolean, version: number];

interface Result {
  readonly subjects: [InstanceRow | null, Undelivered[]][];
  readonly deadlines: string[];
}

export async function loadSubjects(sql: Sql, request: LoadRequest): Promise<Loaded> {
  const table = request.withInstances ? sql.tables.instances.get(request.sagaType)?.toLowerCase() : null;
  const wanted = request.subjects.map(({ sagaId, secondKey, seq, run }) => ({ sagaId, secondKey, seq, run }));
  const { subjects, deadlines } = await sql.call<Result>('load_subjects', { ...request, subjects: wanted, table });
  return {
    subjects: subjects.map(([row, undelivered]) => ({
      instance: row && { state: row[0], upgradeCount: row[1], ended: row[2], version: row[3] },
      undelivered,
    })),
    deadlines,
  };
}
