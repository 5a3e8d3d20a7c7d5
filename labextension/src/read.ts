/** The page's cells, for `read_notebook`. The kernel decides what of them a model gets. */

import type { IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { JSONObject } from '@lumino/coreutils';

// Far more than a model is sent, so that the kernel sees a secret whole before it cuts the text.
const END_CHARS = 20_000;

export function readCells(panel: NotebookPanel, withOutputs: boolean): JSONObject[] {
  return panel.context.model.sharedModel.cells.map((cell) => ({
    id: cell.getId(),
    cell_type: cell.cell_type,
    source: cell.getSource(),
    outputs:
      withOutputs && 'getOutputs' in cell ? (cell.getOutputs().map(asText) as JSONObject[]) : [],
  }));
}

/** An image keeps only its type. */
function asText(output: IOutput): IOutput {
  if (output.data) {
    const entries = Object.entries(output.data as object).map(([kind, value]) => [
      kind,
      kind.startsWith('text/') ? ends(value) : '',
    ]);
    return { ...output, data: Object.fromEntries(entries) };
  }
  return output.text ? { ...output, text: ends(output.text) } : { ...output, traceback: [] };
}

function ends(value: unknown): string {
  const text = [value].flat().join('');
  return text.length > 2 * END_CHARS ? text.slice(0, END_CHARS) + text.slice(-END_CHARS) : text;
}
