/** Reading outputs from the notebook's model, where they are whether or not they are drawn. */

import { CodeCell } from '@jupyterlab/cells';
import type { IDisplayData, IOutput } from '@jupyterlab/nbformat';
import type { NotebookPanel } from '@jupyterlab/notebook';
import type { JSONObject } from '@lumino/coreutils';

export const WIDGET_VIEW = 'application/vnd.jupyter.widget-view+json';
const OUR_FRAME = '<div class="gp tex2jax_ignore';
const OUR_STYLE = '<style>.gp';

type Outputs = CodeCell['model']['outputs'];

interface OurWidget {
  cell: CodeCell;
  output: ReturnType<Outputs['get']>;
  modelId: string;
  html: string;
}

/** Tell whether an output is a card, a note or a button of ours, and not what code showed. */
export function isOurs(data: Record<string, unknown>): boolean {
  const html = data['text/html'];
  return html === '' || String(html).includes(OUR_FRAME) || String(html).includes(OUR_STYLE);
}

function listed(outputs: Outputs): OurWidget['output'][] {
  return Array.from({ length: outputs.length }, (_, index) => outputs.get(index));
}

/** Return the kernel's id for each output of a cell. Only ours have one. */
export function slotIds(cell: CodeCell): unknown[] {
  return listed(cell.model.outputs).map(({ metadata }) => metadata.goalplan);
}

export function findOurWidgets(panel: NotebookPanel): OurWidget[] {
  const cells = panel.isDisposed ? [] : panel.content.widgets;
  return cells
    .filter((cell) => cell instanceof CodeCell)
    .flatMap((cell) =>
      listed(cell.model.outputs).flatMap((output) => {
        const view = output.data[WIDGET_VIEW] as { model_id: string } | undefined;
        const html = String(output.data['text/html']);
        return view && isOurs(output.data) ? [{ cell, output, modelId: view.model_id, html }] : [];
      }),
    );
}

/** Show each dead widget's plain form, in place of "Error displaying widget: model not found". */
export function clearDeadWidgets(widgets: OurWidget[], isAlive: (id: string) => boolean): void {
  for (const { cell, output, modelId } of widgets) {
    const index = cell.isDisposed ? -1 : listed(cell.model.outputs).indexOf(output);
    if (index >= 0 && !isAlive(modelId)) {
      const saved = output.toJSON() as IDisplayData;
      const data = Object.entries(saved.data).filter(([kind]) => kind !== WIDGET_VIEW);
      cell.model.outputs.set(index, { ...saved, data: Object.fromEntries(data) });
    }
  }
}

/** Find the last cell that offers Approve for the plan with this ticket. */
export function cellShowingPlan(panel: NotebookPanel, ticket: string): CodeCell | undefined {
  return findOurWidgets(panel).findLast(({ html }) => html.includes(`gp-ticket-${ticket}`))?.cell;
}

// Far more than a model is sent, so that the kernel sees a secret whole before it cuts the text.
const END_CHARS = 20_000;

/** Return the page's cells for `read_notebook`. The kernel decides what of them a model gets. */
export function readCells(panel: NotebookPanel, withOutputs: boolean): JSONObject[] {
  return panel.context.model.sharedModel.cells.map((cell) => ({
    id: cell.getId(),
    cell_type: cell.cell_type,
    source: cell.getSource(),
    outputs:
      withOutputs && 'getOutputs' in cell ? (cell.getOutputs().map(asText) as JSONObject[]) : [],
  }));
}

/** Cut an output down to its text. An image keeps only its type. */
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
