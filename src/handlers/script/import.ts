/** A file of its own in dist/, since code that is run from V8's cache cannot import modules. */
export const importModule = (url: string): Promise<unknown> => import(url);
