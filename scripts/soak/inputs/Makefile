all: a b
	cat $^
a b:
	echo $@ > $@
