// The ops of a generation step, which takes the new tokens of several sequences as one flat list.

#ifndef RIDGELINE_GRAPH_GENERATION_OPS
#define RIDGELINE_GRAPH_GENERATION_OPS

include "ridgeline/Dialect/Graph/GraphBase.td"

def Graph_PagedAttentionOp : Graph_Op<"paged_attention", [IsolatedFromAbove, SingleBlock]> {
  let summary = "Each token attends to its sequence up to itself, and joins that sequence's cache";
  let description = [{
    | Operand                      | Shape                          | Type                      |
    |------------------------------|--------------------------------|---------------------------|
    | `queries`                    | [tokens, heads, d]             | `f32`, `f16` or `bf16`    |
    | `keys`, `values`             | [tokens, shared heads, d or e] | the same, or E4M3 with a narrow one |
    | `key_cache`, `value_cache`   | [pages, shared heads, page, d or e] | that of `keys`       |
    | `starts`                     | [sequences + 1]                | `i32`                     |
    | `positions`                  | [tokens]                       | `i32`                     |
    | `page_table`                 | [sequences, width]             | `i32`                     |
    | the result                   | [tokens, heads, e]             | that of `queries`, or `f32` |

    Sequence s has the tokens from `starts[s]` up to `starts[s + 1]`, at least one, and their
    positions are consecutive. Its key for a position p before theirs is in row `p mod page` of the
    page `page_table[s, p floordiv page]`. Adjacent heads of queries share a head of keys and values.

    The op *writes* its keys and values into those rows for their own positions, and reads none of
    them back. That is its only effect, and no other op may use its caches, which are arguments of
    the function. So it needs no order beyond that of its operands.

    The body turns the products into scores, both [tokens, heads, width * page] and `f32`, as that of
    `graph.attention` does. It may also gather from its inputs. It sees only the keys up to each
    token's own position: the later ones have no weight, and are not evaluated.
  }];
  let arguments = (ins Graph_Tensor:$queries, Graph_Tensor:$keys, Graph_Tensor:$values,
                       Graph_Tensor:$key_cache, Graph_Tensor:$value_cache, Graph_Tensor:$starts,
                       Graph_Tensor:$positions, Graph_Tensor:$page_table,
                       Variadic<Graph_Tensor>:$inputs, UnitAttr:$zero_nan);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    (`zero_nan` $zero_nan^)? $queries `,` $keys `,` $values `cache` $key_cache `,` $value_cache
    `starts` $starts `positions` $positions `pages` $page_table `[` $inputs `]` attr-dict
    `:` functional-type(operands, $result) $body
  }];
}

def Graph_SampleOp : Graph_Op<"sample"> {
  let summary = "Draws the `i32` position of one element from each row of logits";
  let description = [{
    `logits` are [rows, n] floats of 16 or 32 bits. The other operands have an element for each row:
    an `f32` temperature, an `i32` k, an `f32` p and an `i64` seed.

    A temperature that is not a positive normal number, such as 0, takes the first of the greatest
    logits. Otherwise the row's weights are the softmax of logits / temperature. If k is from 1 to
    n, only logits at least as great as the kth greatest stay. If p is below 1, of those only the
    greatest stay, down to the first at which their weights reach the share p. Equal logits stay or
    go together. One of the rest is drawn in proportion to its weight, as a function of the seed
    alone. A NaN counts as minus infinity, and a row that has nothing greater gives -1.
  }];
  let arguments = (ins Graph_Tensor:$logits, Graph_Tensor:$temperatures, Graph_Tensor:$top_k,
                       Graph_Tensor:$top_p, Graph_Tensor:$seeds);
  let assemblyFormat = [{
    $logits `temperature` $temperatures `top_k` $top_k `top_p` $top_p `seed` $seeds attr-dict
    `:` functional-type(operands, $result)
  }];
}

#endif
