/** Calling a function of the Python package in a kernel. It needs no `%load_ext`. */

import type { Kernel } from '@jupyterlab/services';

/** A silent request with one expression adds no name, history entry or output to the kernel. */
export async function evaluate<Result>(
  kernel: Kernel.IKernelConnection,
  module: string,
  argument: string,
): Promise<Result | null> {
  // A JSON string is a Python string too.
  const call = `for_labextension(${JSON.stringify(argument)})`;
  try {
    const { content } = await kernel.requestExecute({
      code: '',
      silent: true,
      store_history: false,
      stop_on_error: false,
      user_expressions: { result: `__import__('importlib').import_module('${module}').${call}` },
    }).done;
    const result = content.status === 'ok' ? content.user_expressions.result : null;
    return (result as { data?: Record<string, Result> })?.data?.['application/json'] ?? null;
  } catch {
    return null; // the kernel died or restarted
  }
}
