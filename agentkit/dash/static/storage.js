// The browser's storage. If that is turned off or full, values last until the page is closed.

const unsaved = new Map();

function attempt(use) {
  try {
    return use(localStorage);
  } catch (error) {
    if (error instanceof DOMException) return undefined;
    throw error;
  }
}

export const stored = {
  get: (key) => unsaved.get(key) ?? attempt((storage) => storage.getItem(key)),
  keys: () => [...new Set([...unsaved.keys(), ...(attempt(Object.keys) ?? [])])],

  /** An empty value deletes the key. */
  set(key, value) {
    unsaved.delete(key);
    if (!value) return attempt((storage) => storage.removeItem(key));
    unsaved.set(key, value);
    attempt((storage) => {
      storage.setItem(key, value);
      unsaved.delete(key);
    });
  },
};
