// Runs plans through a browser's WebGPU. It knows no kernel.
//
// A plan is the document that `samebits.plan.Plan` writes, and `blob(sha256)` gives the bytes of
// each module and input that it names.

import { fromUtf8, toBase64, utf8 } from "./bytes.js";
import { moduleExcess, pipelineExcess, planExcess } from "./limits.js";

// `kind` is the name of the same error in `samebits.errors`.
export class DeviceError extends Error {
  kind = "DeviceError";
}
export class Unsupported extends DeviceError {
  kind = "Unsupported";
}
export class CompileError extends DeviceError {
  kind = "CompileError";
}

const WIDE_SUBGROUPS = "subgroups-32";
// The line that WGSL wants for each feature that a plan may ask for.
const ENABLES = new Map([
  ["shader-f16", "enable f16;"],
  ["subgroups", "enable subgroups;"],
  [WIDE_SUBGROUPS, "enable subgroups;"],
]);
const ERROR_FILTERS = ["validation", "out-of-memory", "internal"];
// A system's watchdog resets a GPU that spends too long on one submit.
const DISPATCHES_PER_SUBMIT = 64;
// An adapter that loses this many devices is given no more plans in that run.
const MOST_LOSSES = 3;
const PROBE_SECONDS = 30;
const SOFTWARE = /swiftshader|llvmpipe|lavapipe|software|\bwarp\b|basic render/i;

/**
 * A runner for each adapter that the browser offers, best first.
 * `setup` is `samebits.runners.browser.runner_setup()`; `backend` and `version` name the browser.
 */
export async function findRunners(setup, backend, version) {
  const runners = new Map();
  for (const powerPreference of ["high-performance", "low-power"]) {
    const handle = await navigator.gpu?.requestAdapter({ powerPreference });
    if (!handle) continue;
    const { adapter, substrate } = describe(handle, setup.limits, backend, version);
    const identity = JSON.stringify(adapter);
    if (runners.has(identity)) continue;
    const runner = new Runner(adapter, substrate, powerPreference, setup.widthProbe);
    await runner.probeWidth();
    runners.set(identity, runner);
  }
  return [...runners.values()];
}

/** The adapter as a record holds it. The browser's version is in its key, as a driver's is. */
function describe(handle, limits, backend, version) {
  const info = handle.info ?? {};
  const { vendor = "", architecture = "", device = "", description = "", driver = "" } = info;
  const fallback = info.isFallbackAdapter || handle.isFallbackAdapter || info.type === "CPU";
  const named = SOFTWARE.test([vendor, architecture, device, description].join(" "));
  return {
    substrate: fallback || named ? "software" : "hardware",
    adapter: {
      vendor,
      architecture,
      device: description || [vendor, architecture, device].filter(Boolean).join(" ") || "unnamed",
      description: [version, driver].filter(Boolean).join(", "),
      backend,
      index: 0,
      features: [...ENABLES.keys()].filter((name) => handle.features.has(name)),
      limits: Object.fromEntries(
        limits.map((name) => [name, Math.min(handle.limits[name], Number.MAX_SAFE_INTEGER)]),
      ),
    },
  };
}

/** One adapter. After its device is lost, the next plan gets a new one. */
class Runner {
  #powerPreference;
  #widthProbe;
  #session = null;
  #losses = [];
  #widthError = null;

  constructor(adapter, substrate, powerPreference, widthProbe) {
    this.adapter = adapter;
    this.substrate = substrate;
    this.#powerPreference = powerPreference;
    this.#widthProbe = widthProbe;
  }

  /** Begins another run, in which nothing that went wrong in an earlier one counts. */
  async again() {
    this.#losses = [];
    if (this.#widthError) await this.probeWidth();
  }

  /** Runs the plan on fresh buffers, and gives a map of the last contents of those in `read`. */
  async run(plan, blob, read, seconds = null) {
    const lacking = plan.features.find((name) => !this.adapter.features.includes(name));
    if (lacking === WIDE_SUBGROUPS && this.#widthError) {
      await this.#open(); // An adapter that never gives a device skips this plan with the rest.
      throw this.#widthError;
    }
    if (lacking) throw new Unsupported(`the adapter lacks the feature ${lacking}`);
    const session = await this.#open();
    skipIf(planExcess(plan, session.device.limits));
    const late = () => session.abandon(`the adapter gave no answer within ${seconds} s`);
    const timer = seconds && setTimeout(late, 1000 * seconds);
    try {
      const buffers = await session.unlessLost(session.run(plan, blob, read));
      if (session.loss) throw session.loss;
      return buffers;
    } catch (error) {
      const cause = error instanceof DeviceError ? error : new DeviceError(error.message);
      throw session.loss ?? cause;
    } finally {
      clearTimeout(timer);
      if (session.loss) this.#losses.push(session.loss);
    }
  }

  /** Adds `subgroups-32` if a shader sees it. If that shader fails, so do the plans that need it. */
  async probeWidth() {
    const { plan, source, expected } = this.#widthProbe;
    this.#widthError = null;
    if (!plan.features.every((feature) => this.adapter.features.includes(feature))) return;
    const { name } = plan.buffers[0];
    try {
      const seen = (await this.run(plan, () => utf8(source), [name], PROBE_SECONDS)).get(name);
      if (toBase64(seen) === expected) this.adapter.features.push(WIDE_SUBGROUPS);
    } catch (error) {
      const Kind = error instanceof CompileError ? CompileError : DeviceError;
      this.#widthError = new Kind(`the probe of the subgroups' width failed: ${error.message}`);
    }
  }

  async #open() {
    if (this.#losses.length >= MOST_LOSSES) {
      const last = this.#losses.at(-1).message;
      throw new DeviceError(`not run after ${MOST_LOSSES} losses; in the last ${last}`);
    }
    if (this.#session && !this.#session.loss) return this.#session;
    // An adapter gives one device, so ask for it again. After a crash the browser may offer
    // another in its place, whose results must not go under this one's name.
    const handle = await navigator.gpu.requestAdapter({ powerPreference: this.#powerPreference });
    const offered = handle && describe(handle, [], "", "");
    if (offered?.adapter.device !== this.adapter.device || offered.substrate !== this.substrate) {
      throw new DeviceError("the browser no longer offers this adapter; reload the page");
    }
    const requiredLimits = {};
    for (const name in handle.limits) {
      if (/^max.*(Buffer|Compute|Bind)/.test(name)) requiredLimits[name] = handle.limits[name];
    }
    try {
      const requiredFeatures = offered.adapter.features;
      this.#session = new Session(await handle.requestDevice({ requiredFeatures, requiredLimits }));
    } catch (error) {
      const Kind = this.#session ? DeviceError : Unsupported;
      throw new Kind(`the adapter gives no device: ${error.message}`);
    }
    return this.#session;
  }
}

function skipIf(excess) {
  if (excess) throw new Unsupported(excess);
}

/** One device, with what it has compiled so far. `loss` is set once it is of no more use. */
class Session {
  loss = null;
  #onLoss = () => {};
  #shaders = new Map();
  #pipelines = new Map();

  constructor(device) {
    this.device = device;
    device.lost.then((info) => this.abandon(`the device was lost: ${info.message || info.reason}`));
  }

  abandon(why) {
    this.loss ??= new DeviceError(why);
    this.#onLoss(this.loss);
    this.device.destroy();
  }

  unlessLost(work) {
    return new Promise((resolve, reject) => {
      this.#onLoss = reject;
      work.then(resolve, reject);
    });
  }

  async run(plan, blob, read) {
    const enables = [...new Set(plan.features.map((name) => ENABLES.get(name)))].join("");
    const modules = new Map(plan.modules.map((module) => [module.name, module]));
    const pipelines = await Promise.all(
      plan.dispatches.map((d) => this.#pipeline(modules.get(d.module), d, enables, blob)),
    );
    const buffers = new Map();
    const copies = new Map();
    try {
      // Without these scopes, work that fails validation reads back as zeros and says nothing.
      await this.#checked(() => {
        for (const buffer of plan.buffers) buffers.set(buffer.name, this.#upload(buffer, blob));
        for (let first = 0; first < pipelines.length; first += DISPATCHES_PER_SUBMIT) {
          const batch = (list) => list.slice(first, first + DISPATCHES_PER_SUBMIT);
          this.#submit(batch(plan.dispatches), batch(pipelines), buffers);
        }
        for (const name of new Set(read)) copies.set(name, this.#copyOut(buffers.get(name)));
      });
      const contents = new Map();
      for (const [name, copy] of copies) {
        await copy.mapAsync(GPUMapMode.READ);
        contents.set(name, new Uint8Array(copy.getMappedRange().slice(0)));
      }
      return contents;
    } finally {
      for (const buffer of [...buffers.values(), ...copies.values()]) buffer.destroy();
    }
  }

  /** What `work` returns, and the first error that its calls raised on the device. */
  async #scoped(work) {
    for (const filter of ERROR_FILTERS) this.device.pushErrorScope(filter);
    let value, errors;
    try {
      value = work();
    } finally {
      errors = await Promise.all(ERROR_FILTERS.map(() => this.device.popErrorScope()));
    }
    return { value, error: errors.find(Boolean) };
  }

  async #checked(work) {
    const { error } = await this.#scoped(work);
    if (error) throw new DeviceError(error.message.trim());
  }

  #upload({ size, sha256, fill }, blob) {
    const { STORAGE, UNIFORM, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const buffer = this.device.createBuffer({
      size,
      usage: STORAGE | UNIFORM | COPY_SRC | COPY_DST,
    });
    this.device.queue.writeBuffer(
      buffer,
      0,
      sha256 ? blob(sha256) : new Uint32Array(size / 4).fill(fill),
    );
    return buffer;
  }

  #submit(dispatches, pipelines, buffers) {
    const encoder = this.device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    dispatches.forEach((dispatch, index) => {
      pass.setPipeline(pipelines[index].handle);
      pipelines[index].layouts.forEach((layout, group) => {
        const entries = inGroup(dispatch, group).map(({ binding, buffer, offset, size }) => ({
          binding,
          resource: { buffer: buffers.get(buffer), offset, size },
        }));
        pass.setBindGroup(group, this.device.createBindGroup({ layout, entries }));
      });
      pass.dispatchWorkgroups(...dispatch.workgroups);
    });
    pass.end();
    this.device.queue.submit([encoder.finish()]);
  }

  #copyOut(buffer) {
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const copy = this.device.createBuffer({ size: buffer.size, usage });
    const encoder = this.device.createCommandEncoder();
    encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
    this.device.queue.submit([encoder.finish()]);
    return copy;
  }

  #pipeline(module, dispatch, enables, blob) {
    const slots = dispatch.bindings.map(({ group, binding, type }) => [group, binding, type]);
    const key = JSON.stringify([enables, module.sha256, dispatch.entry, dispatch.constants, slots]);
    return remembered(this.#pipelines, key, async () => {
      const shader = await remembered(this.#shaders, enables + module.sha256, () =>
        // With no line break after the `enable` directives, messages keep their line numbers.
        this.#shader(module.name, enables + fromUtf8(blob(module.sha256))),
      );
      return this.#link(module.name, shader, dispatch);
    });
  }

  async #shader(name, code) {
    const { value: shader, error } = await this.#scoped(() =>
      this.device.createShaderModule({ code }),
    );
    const { messages } = await shader.getCompilationInfo();
    skipIf(moduleExcess(messages, code, this.device.limits));
    const errors = messages
      .filter((message) => message.type === "error")
      .map((message) => `${name}:${message.lineNum}:${message.linePos}: ${message.message}`);
    if (errors.length || error)
      throw new CompileError(errors.join("\n") || `${name}: ${error.message}`);
    return shader;
  }

  async #link(name, module, dispatch) {
    const groups = dispatch.bindings.reduce((most, { group }) => Math.max(most, group + 1), 0);
    // Layouts are declared, because an automatic one drops the bindings that go unused.
    const { value, error } = await this.#scoped(() => {
      const layouts = Array.from({ length: groups }, (_, group) =>
        this.device.createBindGroupLayout({
          entries: inGroup(dispatch, group).map(({ binding, type }) => ({
            binding,
            visibility: GPUShaderStage.COMPUTE,
            buffer: { type },
          })),
        }),
      );
      return { layouts, layout: this.device.createPipelineLayout({ bindGroupLayouts: layouts }) };
    });
    if (error) throw new CompileError(`${name}: ${error.message.trim()}`);
    const compute = { module, entryPoint: dispatch.entry, constants: dispatch.constants };
    try {
      const handle = await this.device.createComputePipelineAsync({
        layout: value.layout,
        compute,
      });
      return { handle, layouts: value.layouts };
    } catch (failure) {
      if (!(failure instanceof GPUPipelineError)) throw failure;
      skipIf(pipelineExcess(failure.message, this.device.limits));
      throw new CompileError(`${name}: ${failure.message.trim()}`);
    }
  }
}

const inGroup = (dispatch, group) => dispatch.bindings.filter((binding) => binding.group === group);

function remembered(cache, key, make) {
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key);
}
