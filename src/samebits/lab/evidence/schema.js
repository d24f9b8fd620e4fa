// As much of JSON Schema as the files in schemas/ use. A keyword that is not here is an error.

const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

const TYPES = {
  null: (value) => value === null,
  boolean: (value) => typeof value === "boolean",
  number: (value) => typeof value === "number",
  integer: Number.isInteger,
  string: (value) => typeof value === "string",
  array: Array.isArray,
  object: isObject,
};

const anything = () => true;
const characters = (text) => [...text].length;
const keys = (object) => Object.keys(object).length;

// For each keyword: the values that it is about, whether one fits, and what to say if not.
const RULES = {
  type: [anything, (v, names) => [names].flat().some((name) => TYPES[name](v)), "be of the type"],
  const: [anything, (v, only) => v === only, "be"],
  enum: [anything, (v, choices) => choices.includes(v), "be one of"],
  minimum: [TYPES.number, (v, least) => v >= least, "be at least"],
  maximum: [TYPES.number, (v, most) => v <= most, "be at most"],
  minLength: [TYPES.string, (v, least) => characters(v) >= least, "have a length of at least"],
  maxLength: [TYPES.string, (v, most) => characters(v) <= most, "have a length of at most"],
  pattern: [TYPES.string, (v, pattern) => new RegExp(pattern, "u").test(v), "match"],
  minItems: [TYPES.array, (v, least) => v.length >= least, "have a length of at least"],
  maxItems: [TYPES.array, (v, most) => v.length <= most, "have a length of at most"],
  minProperties: [isObject, (v, least) => keys(v) >= least, "have keys numbering at least"],
  maxProperties: [isObject, (v, most) => keys(v) <= most, "have keys numbering at most"],
  required: [isObject, (v, names) => names.every((name) => Object.hasOwn(v, name)), "have"],
};
const NO_RULE =
  "$schema $defs $ref title description show items properties additionalProperties".split(" ");

/** Where `value` does not fit the schema `root`, or else null. */
export function schemaFault(value, root, schema = root, place = "") {
  const where = place || "the document";
  if (schema === false) return `${where} is not allowed`;
  for (const keyword in schema) {
    if (NO_RULE.includes(keyword)) continue;
    if (!RULES[keyword]) throw new Error(`the schema keyword ${keyword} is not implemented`);
    const [about, fits, demand] = RULES[keyword];
    if (about(value) && !fits(value, schema[keyword])) {
      return `${where} must ${demand} ${JSON.stringify(schema[keyword])}`;
    }
  }
  for (const part of parts(value, root, schema, place)) {
    const fault = schemaFault(part.value, root, part.schema, part.place);
    if (fault) return fault;
  }
  return null;
}

function* parts(value, root, { $ref, items, properties = {}, additionalProperties }, place) {
  if ($ref) yield { value, place, schema: root.$defs[$ref.replace("#/$defs/", "")] ?? false };
  if (items && Array.isArray(value)) {
    for (const [n, item] of value.entries())
      yield { value: item, schema: items, place: `${place}[${n}]` };
  } else if (isObject(value)) {
    for (const [key, item] of Object.entries(value)) {
      const schema = Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
      if (schema !== undefined)
        yield { value: item, schema, place: place ? `${place}.${key}` : key };
    }
  }
}
