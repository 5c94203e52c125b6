import * as z from 'zod';

/**
 * A `Date` in handlers and an ISO 8601 string in storage.
 *
 * @example
 * const Invoice = z.object({ invoiceId: z.string(), dueAt: isoDate });
 */
export const isoDate: z.ZodCodec<z.ZodISODateTime, z.ZodDate> = z.codec(z.iso.datetime({ offset: true }), z.date(), {
  decode: (text) => new Date(text),
  encode: (date) => date.toISOString(),
});
