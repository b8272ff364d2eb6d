module witling/guests

go 1.24
