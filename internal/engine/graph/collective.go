package graph

// This file has the operations that span the replicas of a [Program.Replicated]. They have no gradients.
//
// A sharded matrix is cut by rows into one equal shard for each replica. Rows of zeros fill up the last shards.

import "fmt"

// Shard returns the shape of each shard of a matrix.
func (s Shape) Shard(replicas int) Shape { return s.resized(0, (s.Dims[0]+replicas-1)/replicas) }

// GatherShards is the all-gather that joins the replicas' shards into a matrix with the given number of rows.
func GatherShards(shard *Node, rows, replicas int) *Node {
	attributes := "{all_gather_dim = 0 : i64, " + everyReplica(replicas) + "}"
	return WithRows(newNode("all_gather", attributes, shard.resized(0, shard.Dims[0]*replicas), shard), rows)
}

// SumIntoShards is the reduce-scatter that adds up a matrix over the replicas, and gives each its shard of the sum.
func SumIntoShards(matrix *Node, replicas int) *Node {
	shard := matrix.Shard(replicas)
	attributes := binaryRegion("add", matrix.DType) + " {scatter_dimension = 0 : i64, " + everyReplica(replicas) + "}"
	return newNode("reduce_scatter", attributes, shard, WithRows(matrix, shard.Dims[0]*replicas))
}

// ShardOf returns the shard of a matrix that belongs to a replica, whose number is an int32 scalar.
func ShardOf(matrix, replica *Node, replicas int) *Node {
	rows := matrix.Shard(replicas).Dims[0]
	return Rows(WithRows(matrix, rows*replicas), Mul(replica, Int(rows)), rows)
}

// WithRows drops a matrix's last rows, or adds rows of zeros, so that it has the given number.
func WithRows(matrix *Node, rows int) *Node {
	switch {
	case rows < matrix.Dims[0]:
		return Rows(matrix, Int(0), rows)
	case rows > matrix.Dims[0]:
		return SetRows(Zeros(matrix.resized(0, rows)), Int(0), matrix)
	}
	return matrix
}

func everyReplica(replicas int) string {
	return fmt.Sprintf("replica_groups = dense<[[%s]]> : tensor<1x%dxi64>", commaList(intRange(0, replicas)), replicas)
}
