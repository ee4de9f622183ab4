/** Log-linear buckets for amounts that are not negative. A bucket's middle is within 0.8% of all in it. */

/** Each power of two is split into 2^6 buckets; amounts below 128 have one each. */
export const SUB_BUCKET_BITS = 6;
const SUB_BUCKETS = 1 << SUB_BUCKET_BITS;

export function bucketOf(amount: number): number {
  if (amount < 2 * SUB_BUCKETS) return amount;
  const topBit = amount < 2 ** 32 ? 31 - Math.clz32(amount) : 63 - Math.clz32(amount / 2 ** 32);
  const shift = topBit - SUB_BUCKET_BITS;
  return shift * SUB_BUCKETS + (amount < 2 ** 32 ? amount >>> shift : Math.floor(amount / 2 ** shift));
}

/** The least amount in a bucket. It ends where the next one starts. */
export function bucketStart(bucket: number): number {
  const shift = Math.max(0, (bucket >> SUB_BUCKET_BITS) - 1);
  return (bucket - shift * SUB_BUCKETS) * 2 ** shift;
}
