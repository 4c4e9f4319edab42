// Writes version 3 of GGUF, the model file of llama.cpp and Ollama:
// https://github.com/ggml-org/ggml/blob/master/docs/gguf.md

/** Rows of 32-bit floats. A vector is one row. */
export type Tensor = Float32Array | Float32Array[];

const ALIGNMENT = 32;
const FLOAT_TENSOR = 0;
const LIST = 9;

const bytesOf = (numbers: ArrayBufferView) =>
  Buffer.from(numbers.buffer, numbers.byteOffset, numbers.byteLength);
const u32 = (value: number) => bytesOf(Uint32Array.of(value));
const u64 = (value: number) => bytesOf(BigUint64Array.of(BigInt(value)));
const text = (value: string) => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);

const TYPES = {
  unsigned: { code: 4, write: u32 },
  signed: { code: 5, write: (value: number) => bytesOf(Int32Array.of(value)) },
  float: { code: 6, write: (value: number) => bytesOf(Float32Array.of(value)) },
  boolean: { code: 7, write: (value: boolean) => Buffer.of(Number(value)) },
  text: { code: 8, write: text },
};

/** A type, and one value or a list of them. */
export type Setting = [keyof typeof TYPES, unknown];

function setting([type, value]: Setting): Buffer[] {
  const { code, write } = TYPES[type];
  if (!Array.isArray(value)) return [u32(code), write(value as never)];
  return [u32(LIST), u32(code), u64(value.length), ...value.map((item) => write(item as never))];
}

function padded(parts: Buffer[]): Buffer {
  const size = parts.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat(parts, Math.ceil(size / ALIGNMENT) * ALIGNMENT);
}

export function gguf(settings: Record<string, Setting>, tensors: Record<string, Tensor>): Buffer {
  const counts = [tensors, settings].map((each) => u64(Object.keys(each).length));
  const header = [Buffer.from("GGUF"), u32(3), ...counts];
  for (const [name, value] of Object.entries(settings)) header.push(text(name), ...setting(value));

  const bodies: Buffer[] = [];
  let offset = 0;
  for (const [name, tensor] of Object.entries(tensors)) {
    const shape = Array.isArray(tensor) ? [tensor[0].length, tensor.length] : [tensor.length];
    header.push(text(name), u32(shape.length), ...shape.map(u64), u32(FLOAT_TENSOR), u64(offset));
    const body = padded([tensor].flat().map(bytesOf));
    bodies.push(body);
    offset += body.length;
  }
  return Buffer.concat([padded(header), ...bodies]);
}
