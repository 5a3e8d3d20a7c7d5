// Run after a build. tests/keep/test_kept_format.py holds Python to the same cases.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');
// tsc writes an ES module with the suffix .js, which Node would load as CommonJS.
const module = `data:text/javascript,${encodeURIComponent(read('../lib/kept.js'))}`;
const { readKept } = await import(module);

for (const [name, { words, kept, outline, queries = 0 }] of Object.entries(
  JSON.parse(read('kept-cells.json')),
)) {
  test(name, () => {
    assert.deepEqual(
      readKept(words + kept),
      outline && { ...outline, queries, start: words.length },
    );
  });
}
