/**
 * Stands for every value of a type. What goes into the library is written twice, as literals. One has every
 * field, each as `some` of its released type, and fails if a field is removed or narrowed. The other has only the
 * required fields, and fails if one more is required. What comes out need only `satisfy` its released shape.
 */
export declare function some<Type>(): Type;
